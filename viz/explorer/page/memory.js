// The memory plan: each buffer as a box, from its first step to its last, at its offset.

function memoryChart(width, height) {
  const { buffers, steps, bytes } = data.memory;
  const plot = { left: 64, top: 10, width: width - 76, height: height - 46 };
  const x = (step) => plot.left + (plot.width * step) / steps.length;
  const y = (offset) => plot.top + plot.height * (1 - offset / bytes);
  const { rule, muted, paper } = theme();
  const unit = 2 ** Math.floor(Math.log2(bytes / 3));
  const levels = Array.from({ length: Math.floor(bytes / unit) + 1 }, (_, index) => index * unit);
  const every = Math.ceil((steps.length * 44) / plot.width);
  const boxes = buffers.toSorted((a, b) => a.first - b.first).map((buffer) => {
    const box = { x: x(buffer.first), y: y(buffer.offset + buffer.size) };
    const size = { width: x(buffer.last + 1) - box.x, height: Math.max(y(buffer.offset) - box.y, 2) };
    const room = Math.floor(size.width / 6.8) - 1;
    const label = room > 4 && size.height > 20 && flowText(shorten(buffer.label, room), box.x + 5, box.y + 14, 11, theme().ink);
    const text = `${buffer.title}: ${buffer.sizeText} at ${count(buffer.offset)}, from step ${buffer.first + 1} to ${buffer.last + 1}`;
    const color = colorOf(buffer.category);
    return link(svg("g", { class: "card", role: "option" }, svg("title", {}, text),
      svg("rect", { ...box, ...size, rx: 2, class: "face", fill: color, "fill-opacity": 0.42, stroke: color }), label), buffer.layers);
  });
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "listbox", "aria-label": "Buffers", style: `background: ${paper}` },
    levels.map((level) => [
      svg("path", { d: `M${plot.left} ${y(level)}h${plot.width}`, stroke: rule, "stroke-width": 0.5 }),
      flowText(byteSize(level), plot.left - 8, y(level) + 4, 11, muted, { "text-anchor": "end" }),
    ]),
    steps.map((_, step) => step % every === 0 && flowText(String(step + 1), x(step + 0.5), y(0) + 16, 11, muted, { "text-anchor": "middle" })),
    flowText("step", x(steps.length / 2), height - 4, 11, muted, { "text-anchor": "middle" }),
    boxes);
}

function memoryTab(place) {
  const [chart, caption] = [html("div.chart"), html("p.caption", { "aria-live": "polite" })];
  const lead = `${data.memory.summary} Values that are never alive together take the same bytes, and a call allocates none of them.`;
  place(html("div.memory", {}, panel("plan", "Memory plan", null, html("p.lead", {}, lead), chart, caption)));
  chart.append(navigable(memoryChart(chart.clientWidth, chart.clientHeight), ".card", ["ArrowLeft", "ArrowRight"]));
  redraws.selection.push(() => {
    const text = chart.querySelector(".on title")?.textContent;
    const buffer = text && data.memory.buffers.find((each) => text.startsWith(`${each.title}:`));
    caption.textContent = buffer ? `${text}. Its kernel is ${data.memory.steps[buffer.first].split(": ").at(-1)}.` : "Choose a buffer to see whose it is.";
  });
}
