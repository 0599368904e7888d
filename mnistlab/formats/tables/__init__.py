"""What every table of pixels shares: CSV, `.amat`, LIBSVM and wide Parquet."""
