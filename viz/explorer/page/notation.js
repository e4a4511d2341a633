// Numbers and names as compiler/notation.py writes them, for what the page works out itself.

const count = (number) => number.toLocaleString("en-US");
const percent = (share) => `${Math.round(100 * share)}%`;
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function scaled(number, base, units) {
  let power = 0;
  for (; number >= base - 0.5 && power < units.length - 1; power++) number /= base;
  return (number >= 100 ? Math.round(number) : Number(number.toPrecision(3))) + units[power];
}
const compact = (number) => scaled(number, 1000, ["", "K", "M", "G", "T"]);
const byteSize = (number) => scaled(number, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
