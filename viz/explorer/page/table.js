// The layer table, whose scopes open and close.

function tableRow(item) {
  const open = isOpen(item);
  const params = total(item.layers, "params");
  const macs = total(item.layers, "macs");
  const toggle = (event) => {
    event.stopPropagation();
    setOpen([item], !open);
  };
  const mark = item.children
    ? html("button.toggle", { type: "button", tabindex: -1, "aria-label": `${open ? "Close" : "Open"} ${item.name}`, onclick: toggle }, open ? "▾" : "▸")
    : categoryDot(item);
  const row = html("tr", {
    role: "row",
    title: `${item.name}: ${item.call}`,
    "data-name": item.name,
    "aria-level": item.level + 1,
    "aria-expanded": item.children ? open : null,
    onkeydown: (event) => item.children && event.key === (open ? "ArrowLeft" : "ArrowRight") && toggle(event),
  },
    html("td", { style: `padding-left: ${6 + 12 * Math.min(item.level, 8)}px` }, mark, localName(item)),
    html("td", {}, item.shape),
    html("td.share", { style: `--share: ${percent(open ? 0 : params / (data.network.params || 1))}` }, params ? count(params) : ""),
    html("td", {}, macs ? compact(macs) : ""));
  return link(row, open ? [] : namesIn(item), [item.name]);
}

function tablePanel() {
  const pane = html("div.scroll.follows");
  const draw = () => {
    const focused = pane.contains(document.activeElement) && document.activeElement.closest("tr")?.dataset.name;
    const headings = ["Layer", "Shape", "Params", "MACs"].map((text) => html("th", {}, text));
    const body = navigable(html("tbody", {}, visibleItems().map(tableRow)), "tr");
    pane.replaceChildren(html("table", { role: "treegrid", "aria-label": "Layers" }, html("thead", {}, html("tr", {}, headings)), body));
    [...body.children].find((row) => row.dataset.name === focused)?.focus({ preventScroll: true });
  };
  redraws.scopes.push(draw);
  draw();
  const scopes = [...items.values()].filter((item) => item.children);
  const tools = scopes.length > 0 && html("div.tools", {},
    button("Open all", "Open all blocks", () => setOpen(scopes, true)),
    button("Close all", "Close all blocks", () => setOpen(scopes, false)));
  return panel("table", "Layers", tools, pane);
}
