// A picture that can be panned and zoomed, by pointer, wheel, fingers or keys.

const ZOOM_STEP = 1.25;
const PAN_STEP = 60;
const TOOLS_HEIGHT = 36;

function viewport(label) {
  const frame = html("div.viewport", { tabindex: 0, role: "group", "aria-label": label });
  let picture, key, view, size;

  function place() {
    state.views.set(key, view);
    picture.style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.zoom})`;
  }

  // A long graph is fitted only by its width, so that it stays legible.
  function fit(whole) {
    const across = (frame.clientWidth - 16) / size.width;
    const zoom = Math.min(across, whole ? (frame.clientHeight - 16) / size.height : 1, 2);
    const y = Math.max(8, (frame.clientHeight - zoom * size.height) / 2);
    view = { zoom, x: (frame.clientWidth - zoom * size.width) / 2, y, fitted: size.width };
    place();
  }

  // Opening a block can widen the picture. Unless the reader has zoomed, it is fitted again.
  function refit(whole) {
    const top = view.y / view.zoom;
    fit(whole);
    if (!whole) view.y = Math.min(top * view.zoom, view.y);
  }

  function pan(x, y) {
    view = { ...view, x: view.x + x, y: view.y + y };
    place();
  }

  function zoom(factor, x = frame.clientWidth / 2, y = frame.clientHeight / 2) {
    const ratio = Math.min(Math.max(view.zoom * factor, 0.02), 8) / view.zoom;
    view = { zoom: view.zoom * ratio, x: x - (x - view.x) * ratio, y: y - (y - view.y) * ratio };
    place();
  }

  function zoomAt(factor, { clientX, clientY }) {
    const { left, top } = frame.getBoundingClientRect();
    zoom(factor, clientX - left, clientY - top);
  }

  function show(newPicture, newKey, whole) {
    [picture, key, size] = [newPicture, newKey, newPicture.viewBox.baseVal];
    filled(picture, { width: size.width, height: size.height }, []);
    frame.replaceChildren(picture);
    view = state.views.get(key);
    if (!view) return fit(whole);
    if (view.fitted && view.fitted !== size.width) refit(whole);
    place();
  }

  function bringIntoView(element) {
    if (!element) return;
    const [inner, outer] = [element.getBoundingClientRect(), frame.getBoundingClientRect()];
    const gap = (start, end, room) =>
      inner[start] < outer[start] || inner[end] > outer[end] - room
        ? (outer[start] + outer[end] - inner[start] - inner[end]) / 2
        : 0;
    pan(gap("left", "right", 0), gap("top", "bottom", TOOLS_HEIGHT));
  }

  followPointers(frame, pan, zoomAt);
  frame.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) zoomAt(Math.exp(-event.deltaY / 300), event);
    else pan(-event.deltaX, -event.deltaY);
  });
  frame.addEventListener("keydown", (event) => {
    const towards = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    const factor = { "+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP }[event.key];
    if (event.ctrlKey || event.metaKey) return;
    if (towards && event.shiftKey) pan(towards[0] * PAN_STEP, towards[1] * PAN_STEP);
    else if (towards) chooseNeighbour(frame, -towards[0] - towards[1]);
    else if (factor) zoom(factor);
    else if (event.key === "0") fit(true);
    else if (event.key === "Enter") frame.querySelector(".card.on")?.dispatchEvent(new MouseEvent("dblclick"));
    else return;
    event.preventDefault();
  });
  redraws.selection.push(() => picture && bringIntoView(frame.querySelector(".card.on")));

  const tools = html("div.tools", {},
    button("−", "Zoom out", () => zoom(1 / ZOOM_STEP)),
    button("+", "Zoom in", () => zoom(ZOOM_STEP)),
    button("Fit", "Fit the whole picture", () => fit(true)),
    button("SVG", "Download the figure", () => download(picture)));
  return { element: html("div.pane", {}, frame, tools), show };
}

function chooseNeighbour(frame, step) {
  const cards = [...frame.querySelectorAll(".card.linked")];
  const on = (card) => card.classList.contains("on");
  const at = step > 0 ? cards.findLastIndex(on) : cards.findIndex(on);
  cards[Math.max(at + step, 0)]?.dispatchEvent(new MouseEvent("click"));
}

// One pointer drags and two pinch. A press that barely moves stays a click.
function followPointers(frame, pan, zoomAt) {
  const pointers = new Map();
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
  frame.addEventListener("pointerdown", (event) => pointers.set(event.pointerId, event));
  for (const ending of ["pointerup", "pointercancel", "pointerleave"]) {
    frame.addEventListener(ending, (event) => pointers.delete(event.pointerId));
  }
  frame.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last || (!frame.hasPointerCapture(event.pointerId) && apart(event, last) < 4)) return;
    frame.setPointerCapture(event.pointerId);
    const other = [...pointers.values()].find((each) => each !== last);
    if (other) zoomAt(apart(event, other) / (apart(last, other) || 1), other);
    else pan(event.clientX - last.clientX, event.clientY - last.clientY);
    pointers.set(event.pointerId, event);
  });
}

function download(picture) {
  const copy = picture.cloneNode(true);
  copy.removeAttribute("style");
  const text = new XMLSerializer().serializeToString(copy);
  const address = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  html("a", { href: address, download: `${data.network.name}.svg` }).click();
  setTimeout(() => URL.revokeObjectURL(address), 10_000);
}

// One of the figures that Python drew. Each card in it lists the layers that it shows.
function figure(byTheme) {
  const parsed = new DOMParser().parseFromString(byTheme[state.theme], "image/svg+xml");
  const picture = document.importNode(parsed.documentElement, true);
  for (const card of picture.querySelectorAll("[data-layers]")) link(card, JSON.parse(card.dataset.layers));
  return picture;
}
