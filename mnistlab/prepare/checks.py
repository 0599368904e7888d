"""Checks of a recipe's single values. Each returns the value in its plain form or raises ValueError."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from mnistlab.dataset import SPLIT_ORDER
from mnistlab.errors import SettingError
from mnistlab.wording import listing

Check = Callable[[Any], Any]

MAX_SPLITS = 50
DTYPES = ("uint8", "float16", "float32", "float64")


def checked(name: str, value: Any, check: Check) -> Any:
    """The value in its plain form, or an error that names it and says what it must be."""
    try:
        return check(value)
    except SettingError:
        raise
    except (ValueError, OverflowError) as error:
        raise SettingError(f"{name} must be {error}, not {value!r:.80}.") from None


def flag(value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError("True or False")
    return bool(value)


def whole(least: int = -(2**63), most: int = 2**63 - 1) -> Check:
    def check(value: Any) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            raise ValueError(f"a whole number from {least}" + (f" to {most:,}" if most < 2**63 - 1 else ""))
        return int(value)

    return check


def number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not abs(float(value)) < 1e38:
        raise ValueError("a finite number")
    return int(float(value)) if float(value).is_integer() else float(value)


def share(value: Any) -> float:
    if not 0 < number(value) < 1:
        raise ValueError("a share between 0 and 1, such as 0.1")
    return float(value)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    return value


def one_of(*choices: Any) -> Check:
    def check(value: Any) -> Any:
        if not isinstance(value, str | Integral | np.bool_) or value not in choices:
            raise ValueError(f"one of {listing(choices)}")
        return choices[choices.index(value)]

    return check


def several(each: Check) -> Check:
    def check(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, tuple | list | range | np.ndarray):
            raise ValueError("a list")
        return tuple(map(each, value))

    return check


def two(each: Check, *, or_one: bool = False) -> Check:
    """A pair. With `or_one`, a single value stands for both."""

    def check(value: Any) -> tuple[Any, ...]:
        if or_one and not isinstance(value, tuple | list):
            value = (value, value)
        if not isinstance(value, tuple | list) or len(value) != 2:
            raise ValueError("two numbers")
        return tuple(map(each, value))

    return check


def interval(value: Any) -> tuple[float, ...]:
    low, high = two(number)(value)
    if low >= high:
        raise ValueError("a low value and then a higher one, such as -1,1")
    return low, high


def threshold(value: Any) -> float | None:
    if isinstance(value, bool):
        return 0.5 if value else None
    if not 0 <= number(value) < 1:
        raise ValueError("a share of the value range from 0 to below 1, such as 0.5")
    return float(value)


def fold(value: Any) -> tuple[int, ...]:
    index, count = two(whole(0, 1000))(value)
    if count < 2 or index >= count:
        raise ValueError("i,k with k at least 2 and i from 0 to k-1")
    return index, count


def classes(value: Any) -> tuple[int | str, ...]:
    chosen = several(lambda one: one if isinstance(one, str) else whole()(one))(value)
    if not chosen:
        raise ValueError("at least one class")
    return chosen


def dtype(value: Any) -> str:
    name = np.dtype(value).name if isinstance(value, np.dtype | type) else value
    return one_of(*DTYPES)(name)


def shares(value: Any) -> dict[str, float]:
    if not isinstance(value, Mapping) or not 0 < len(value) <= MAX_SPLITS:
        raise ValueError(f"up to {MAX_SPLITS} names with shares, such as train=0.8,test=0.2")
    for name in value:
        # A split's name becomes part of file names and of variables in the loading code.
        if not isinstance(name, str) or not 0 < len(name) <= 40 or not f"x_{name}".isidentifier():
            raise SettingError(
                f"A split cannot be called {name!r}. Use up to 40 letters, digits and underscores."
            )
    if len({name.casefold() for name in value}) < len(value):
        raise ValueError("names that differ by more than letter case")
    # One order, however they were written, so that equal recipes deal equal rows.
    usual = [name for name in SPLIT_ORDER if name in value]
    result = {name: float(number(value[name])) for name in [*usual, *sorted(value.keys() - set(usual))]}
    if min(result.values()) <= 0:
        raise ValueError("shares above 0")
    if not math.isclose(total := sum(result.values()), 1, abs_tol=1e-6):
        raise SettingError(f"The split's shares sum to {total:g}, not 1. Give, say, train=0.8,test=0.2.")
    return result
