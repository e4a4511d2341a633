// Drawing again makes new elements. These functions give the reader's scrolling and focus to them.

function keepingPlace(draw) {
  const panes = () => [document.scrollingElement, ...document.querySelectorAll(".scroll")];
  const offsets = panes().map((pane) => pane.scrollTop);
  keepingFocus(draw);
  panes().forEach((pane, index) => (pane.scrollTop = offsets[index] ?? 0));
}

const REGIONS = ".panel, .top";
const labelOf = (element) => element.dataset.name ?? element.getAttribute("aria-label") ?? element.textContent;

function othersLike(element, region) {
  const kind = (each) => [each.tagName, each.getAttribute("role"), each.classList[0]].join();
  return [...(region?.querySelectorAll("button, input, select, [tabindex]") ?? [])].filter((each) => kind(each) === kind(element));
}

// The focus goes to the like element of the same panel: the chosen one, the one of that name, or the one at that place.
function keepingFocus(draw) {
  const old = document.activeElement;
  const region = old.closest(REGIONS);
  const [at, wasChosen, caret] = [othersLike(old, region).indexOf(old), old.matches(SELECTED), [old.selectionStart, old.selectionEnd]];
  draw();
  if (!region || document.activeElement === old) return;
  const kin = othersLike(old, [...document.querySelectorAll(REGIONS)].find((each) => each.classList[1] === region.classList[1]));
  const chosen = wasChosen ? kin.filter((each) => each.matches(SELECTED)) : [];
  const named = (chosen.length ? chosen : kin).find((each) => labelOf(each) === labelOf(old));
  const successor = old.isConnected ? old : (named ?? chosen[0] ?? kin[at] ?? kin.at(-1));
  successor?.focus({ preventScroll: true });
  if (successor?.type === "search") successor.setSelectionRange(...caret);
}
