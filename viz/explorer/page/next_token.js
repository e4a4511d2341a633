// The Next token tab: the likeliest tokens at a temperature, and what the model would say after each block.

// p = exp(z/T) / Σ exp(z/T), with the sum that next_token.py took over the whole vocabulary. Stop 0 is greedy.
function probabilitiesOf(guess, stop, temperatures = data.next.temperatures) {
  return guess.scores.map((score, rank) => (stop ? Math.exp(score / temperatures[stop - 1]) / guess.sums[stop - 1] : Number(rank === 0)));
}

const lensProbabilities = (guess) => probabilitiesOf(guess, 1, [1]);
const guessedName = (guess, rank) => data.next.names[guess.ids[rank]];

function likeliestBars(guess, stop) {
  if (!guess) return [html("p.warning", {}, "The scores here are not finite: the network has overflowed.")];
  const shares = probabilitiesOf(guess, stop);
  const others = data.next.vocabulary - shares.length;
  const rest = others > 0 ? [[`${count(others)} other${others > 1 ? "s" : ""}`, Math.max(0, 1 - shares.reduce((a, b) => a + b)), true]] : [];
  return shareBars([...shares.map((each, rank) => [guessedName(guess, rank), each]), ...rest]);
}

// A row for each block and a column for each place. A cell has the likeliest token, and the colour of its probability.
function lensTable(pick) {
  const { lens, final, steps, first } = data.next;
  const heat = heatScale();
  const cells = lens.map(({ guesses }) => guesses.map((guess, column) => {
    if (!guess) return html("td", {}, "NaN");
    const cell = html(guess.ids[0] === final[column]?.ids[0] ? "td.agrees" : "td", { title: share(lensProbabilities(guess)[0]) }, tokenName(shorten(guessedName(guess, 0), 12)));
    shade(cell, heat(lensProbabilities(guess)[0]));
    return cell;
  }));
  const corner = html("th", { scope: "col" }, data.next.causal ? "After →" : "At →");
  const table = html("table.lens", { "aria-label": "The likeliest token after each block" },
    html("thead", {}, html("tr", {}, corner, final.map((_, column) => html("th", { scope: "col" }, tokenName(shorten(steps.names[first + column - steps.first], 12)))))),
    html("tbody", {}, cells.map((row, number) => html("tr", {}, html("th", { scope: "row", title: lens[number].name }, html("span", {}, html("bdi", {}, lens[number].name))), row))));
  const mark = pickableGrid(table, cells, pick);
  const show = (block, column, scrolls) => {
    mark(block, column);
    [...table.tHead.rows[0].cells].forEach((cell, index) => cell.classList.toggle("chosen", index === column + 1));
    if (scrolls) revealAcross(cells[block][column], table.parentElement, corner.offsetWidth);
  };
  return { element: table, show };
}

function lensCaption({ name, guesses }, column) {
  const guess = guesses[column];
  const best = guess ? lensProbabilities(guess).map((each, rank) => html("span.guess", {}, tokenName(guessedName(guess, rank)), ` ${share(each)}`)) : ["its scores are not finite."];
  return [html("b", {}, `After ${name}: `), ...best];
}

function lensPanel(table, caption) {
  const intro = "Each row gives one block's result straight to the output layers, at temperature 1. Bold tokens agree with the last row.";
  const doubt = !data.next.stream && " These blocks have no shortcuts, so the output layers have never met the earlier rows' features.";
  return panel("lens-panel", "Logit lens: what it would say after each block", scaleKey(theme().ramp, "0", "100%"),
    html("p.hint", {}, intro, doubt), html("div.scroll", {}, table.element), caption);
}

function nextTokenTab(place) {
  const { steps, first, final, lens, temperatures, causal } = data.next;
  const at = remembered("next", { place: null, block: Infinity, stop: temperatures.indexOf(1) + 1 });
  const [heading, bars, caption, reading] = [html("h3"), html("div.shares"), html("p.caption", { "aria-live": "polite" }), html("output")];
  const slider = html("input", { type: "range", min: 0, max: temperatures.length, value: at.stop, "aria-label": "Temperature", oninput: () => update({ stop: Number(slider.value) }) });
  const text = tokenText(steps, "The text. Choose a token to see what the model says there.", final.length > 1 && ((index) => update({ place: steps.first + index })));
  const table = lens.length > 0 && lensTable((block, column) => {
    update({ block, place: first + column });
    choose(lens[block].layers);
  });
  const update = (change) => {
    Object.assign(at, change);
    const column = clamped((at.place ?? data.next.chosen) - first, 0, final.length - 1);
    const [chosen, block] = [first + column - steps.first, Math.min(at.block, lens.length - 1)];
    text.mark(chosen);
    text.tokens.forEach((token, index) => token.classList.toggle("unread", causal && index > chosen));
    reading.textContent = at.stop ? temperatures[at.stop - 1].toFixed(1) : "0, greedy";
    slider.setAttribute("aria-valuetext", reading.textContent);
    heading.replaceChildren(causal ? "After " : "In the place of ", tokenName(steps.names[chosen]));
    bars.replaceChildren(...likeliestBars(final[column], at.stop));
    if (!table) return;
    table.show(block, column, !("stop" in change));
    caption.replaceChildren(...lensCaption(lens[block], column));
  };
  const hint = final.length > 1 ? "Point at a token to see what the model says there." : "This network answers only after its last token.";
  const source = panel("prompt", "The text", html("span.note", {}, hint), html("div.remarks", {}, untrainedWarning(), leftOut(steps)), html("div.scroll.padded", {}, text.element),
    !table && html("p.caption.note", {}, "There is no logit lens, which needs blocks that hand on a state of one width."));
  const likeliest = panel("likeliest", causal ? "The likeliest next tokens" : "The likeliest tokens", null,
    html("label.temperature", {}, "Temperature", slider, reading), html("div.scroll.padded", { tabindex: 0, "aria-live": "polite" }, heading, bars));
  place(html(table ? "div.sequence.next" : "div.sequence.next.alone", {}, source, likeliest, table && lensPanel(table, caption)));
  update({});
  reveal(source.querySelector(".chosen"));
  if (table) reveal(table.element.querySelector("[aria-selected=true]"));
}
