// Numbers, times and names as people read them.

const number = (value) => value.toLocaleString("en");
const percent = (share) => `${Math.round(100 * share)}%`;
const plural = (noun) => `${noun}${noun.endsWith("ch") ? "es" : "s"}`;
const counted = (count, noun) => `${number(count)} ${count === 1 ? noun : plural(noun)}`;
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const dotted = (...parts) => present(parts).join(" \u00b7 ");

/** Show control characters, marks that reorder a line, and bytes that are not UTF-8 as escapes. */
function printable(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return text.replace(/[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0) - (/[\udc80-\udcff]/.test(character) ? 0xdc00 : 0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** Write seconds as 2:03.4, or as 1:02:03.4 from an hour on. */
function clock(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? 3 + decimals : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

function lengthOf(seconds) {
  if (seconds < 90) return `${seconds.toFixed(1)} s`;
  return seconds < 5400
    ? `${(seconds / 60).toFixed(1)} min`
    : `${number(Number((seconds / 3600).toFixed(1)))} h`;
}

/** Return the function that writes a position. Those of arrays may be frames, so they stay plain numbers. */
const positionFormat = (isAudio) => (isAudio ? clock : (position) => String(Number(position.toFixed(3))));

/** Write an ISO time by the clock of the place where it was recorded, wherever the reader is. */
const dateAndTime = (iso) => iso.slice(0, 19).replace("T", " ");

const metadataText = (metadata) =>
  dotted(Object.entries(metadata ?? {}).map(([key, value]) => `${printable(key)}: ${printable(value)}`));

/** Map each path to its shortest ending that no other path shares. */
function shortNames(paths) {
  const names = new Map();
  let undecided = [...new Set(paths)];
  for (let depth = 1; undecided.length; depth++) {
    const byEnding = Map.groupBy(undecided, (path) =>
      path
        .split(/(?<=[/\\])/)
        .slice(-depth)
        .join(""),
    );
    undecided = [];
    for (const [ending, alike] of byEnding) {
      if (alike.length === 1) names.set(alike[0], ending === "-" ? "standard input" : printable(ending));
      else alike.forEach((path) => undecided.push(path));
    }
  }
  return names;
}
