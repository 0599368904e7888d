// Frames the dashboard in a notebook. Only the browser knows which address reaches it.
export default {
  async render({ model, el }) {
    const [port, path] = [model.get("port"), model.get("path")];
    // The notebook's own host name keeps the frame on the same site, which uploads need.
    let address = `http://${location.hostname === "127.0.0.1" ? "127.0.0.1" : "localhost"}:${port}/`;
    const config = document.getElementById("jupyter-config-data");
    if (config) {
      const proxy = `${JSON.parse(config.textContent).baseUrl}proxy/${port}/`;
      const answer = await fetch(`${proxy}${path.split("/")[0]}/_stcore/health`).catch(() => null);
      if (answer?.ok) address = proxy;
    }
    const frame = Object.assign(document.createElement("iframe"), { src: address + path, title: "mnistlab" });
    frame.style.cssText = `width:100%;height:${model.get("height")}px;border:1px solid #8884;border-radius:8px;box-sizing:border-box`;
    frame.allow = "clipboard-write";
    el.append(frame);
  },
};
