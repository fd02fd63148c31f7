// Neuroglancer's wheel is built to take its settings from a Python server, over an event stream.
// The page drives it directly, so this stream stands in for that server and sends the settings once.
window.EventSource = class {
  constructor() {
    const settings = { showUIControls: false, showTopBar: false, showPanelBorders: true };
    setTimeout(() => {
      this.onopen();
      this.onmessage({ data: JSON.stringify({ k: "c", g: "1", s: settings }) });
      window.frameElement?.dispatchEvent(new Event("viewer-ready"));
    });
  }

  close() {}
};
