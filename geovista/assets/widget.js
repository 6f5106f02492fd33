// The notebook's side of a map: an iframe that holds the folium page, and messages passed both ways.
export default {
  render({ model, el }) {
    const frame = Object.assign(document.createElement("iframe"), { srcdoc: model.get("page"), title: "Map" });
    const toPage = (message) => frame.contentWindow?.postMessage(message, "*");
    const fromPage = ({ source, data }) => {
      if (source !== frame.contentWindow) return;
      if (data.height) frame.style.height = `${data.height + 1}px`;
      else if (data.ready || data.click) model.send(data);
    };
    model.on("msg:custom", toPage);
    addEventListener("message", fromPage);
    el.append(frame);
    return () => {
      model.off("msg:custom", toPage);
      removeEventListener("message", fromPage);
    };
  },
};
