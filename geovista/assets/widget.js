// The notebook's side of a map: an iframe that holds the folium page, and messages passed both ways.

const SILENCES = [
  [1500, "Waiting for Python. It may be busy with another cell."],
  [12000, "Python has not answered. Wait for a running cell to finish or, if the kernel has stopped, run the cells again."],
];

export default {
  render({ model, el }) {
    const frame = Object.assign(document.createElement("iframe"), { srcdoc: model.get("page"), title: "Map" });
    const notice = Object.assign(document.createElement("div"), { className: "geovista-notice", role: "status" });
    const listening = new AbortController(), { signal } = listening;
    let timers = [];

    /** Send a message that Python always answers, and say so if it does not. */
    const ask = (message) => {
      if (!timers.length) timers = SILENCES.map(([delay, text]) => setTimeout(() => (notice.textContent = text), delay));
      model.send(message);
    };
    const fromPython = (message) => {
      timers.splice(0).forEach(clearTimeout);
      notice.textContent = "";
      if (!message.pong) frame.contentWindow?.postMessage(message, "*");
    };
    const fromPage = ({ source, data }) => {
      if (source !== frame.contentWindow) return;
      if (data.height) frame.style.height = `${data.height + 1}px`;
      else if (data.ready || data.click) ask(data);
    };
    // Menus, sliders and tabs talk to Python by themselves, so a ping follows each use of one.
    const fromControl = ({ target }) => {
      const around = el.closest(".geovista-explorer") ?? el.closest(".geovista-view");
      if (el.offsetParent && around?.contains(target)) setTimeout(() => ask({ ping: true }));
    };

    model.on("msg:custom", fromPython);
    addEventListener("message", fromPage, { signal });
    for (const name of ["change", "click"]) addEventListener(name, fromControl, { signal, capture: true });
    el.classList.add("geovista-maps");
    el.append(frame, notice);
    return () => {
      model.off("msg:custom", fromPython);
      listening.abort();
    };
  },
};
