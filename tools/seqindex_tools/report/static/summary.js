// The answer at the top of a page: how much was found, what was searched, and what failed.

const MAX_NAMED = 5;
const DEFAULT_CONFIDENCE = 0.5;

const recordingsOf = (matches) => new Set(matches.map((match) => match.found.file)).size;
const countDoubtful = (matches) => matches.filter((match) => match.flags.length).length;
const namedOrCounted = (things, noun) =>
  things.length === 1 ? things[0].name : counted(things.length, noun);

function headline({ command, groups, matches, streams, failures, noun }) {
  const inputs = command === "monitor" ? streams : groups;
  if (failures.length && !inputs.length) return "The search failed";
  if (command === "repeats") {
    return groups.length
      ? `${counted(groups.length, "group")} of repeats, ${counted(matches.length, noun)}`
      : "No repeats";
  }
  const total = matches.length ? counted(matches.length, noun) : `No ${plural(noun)}`;
  if (command === "monitor") return `${total} in ${namedOrCounted(streams, "stream")}`;
  return `${total} ${command === "find" ? "of" : "like"} ${namedOrCounted(groups, "clip")}`;
}

/** Say what was searched, and with which threshold and options. */
function scopeText({ command, index, sources, seconds, settings, matches, groups, isAudio }) {
  const { min_confidence, max_distance, min_seconds, k, where, ...others } = settings;
  // A search by distance gives the nearest spans however far they are, so an empty answer had a threshold.
  const hasConfidence = matches.length
    ? matches[0].confidence != null
    : groups.length && sources && max_distance == null;
  const isCalibrated = command === "monitor" || (command === "find" && hasConfidence);
  const indexNames = [...shortNames(index.split(":")).values()].join(", "); // A union has several.
  const length = isAudio && seconds ? ` (${lengthOf(seconds)})` : "";
  const size = counted(sources, command === "monitor" ? "clip" : isAudio ? "recording" : "sequence");
  return dotted(
    `${command === "monitor" ? "Listened for" : "Searched"} ${size}${length} in ${indexNames}`,
    Object.entries(where ?? {}).map(
      ([key, values]) => `${printable(key)} is ${values.map(printable).join(" or ")}`,
    ),
    isCalibrated && `confidence at least ${min_confidence ?? DEFAULT_CONFIDENCE}`,
    max_distance != null &&
      `distance at most ${max_distance === "auto" ? "the reranker's threshold" : max_distance}`,
    command === "repeats" && !others.whole && `at least ${min_seconds ?? 3} s long`,
    k
      ? `the best ${number(k)}${groups.length > 1 ? " for each clip" : ""}`
      : !isCalibrated && max_distance == null && command !== "repeats" && "the nearest, with no threshold",
    Object.entries(others).map(
      ([name, value]) => value && (value === true ? name : `${name} ${printable(value)}`),
    ),
  );
}

function listed(names) {
  const rest = names.length - MAX_NAMED;
  return names.slice(0, MAX_NAMED).join(", ") + (rest > 0 ? ` and ${number(rest)} more` : "");
}

/** Say whatever makes the answer less than whole. */
function warnings({ failures, unfinished, files }) {
  const causes = failures.map((message) => element("li", {}, printable(message)));
  const heading = element("strong", {}, "Not everything could be searched");
  const stopped = [...shortNames(unfinished).values()];
  const soundless = files.filter((file) => file.problem && file.id != null).map((file) => file.name);
  return [
    causes.length > 0 && notice("error", heading, element("ul", {}, causes)),
    stopped.length > 0 && notice("warning", `Stopped before the end of ${listed(stopped)}.`),
    soundless.length > 0 && notice("warning", `No sound from ${listed(soundless)}. Each match says why.`),
  ];
}

function answer(result) {
  const { command, selfMatches, groups, matches, isAudio } = result;
  const unmatched = groups.filter((group) => !group.matches.length).map((group) => group.name);
  const recordings = counted(recordingsOf(matches), isAudio ? "recording" : "sequence");
  const figures = dotted(
    command !== "monitor" && matches.length > 0 && `In ${recordings}`,
    groups.length > 1 && unmatched.length > 0 && `None for ${listed(unmatched)}`,
    selfMatches > 0 && "The query itself is left out",
  );
  const [doubtful, href] = [countDoubtful(matches), linkToFilter({ show: "doubtful" })];
  const toCheck = doubtful > 0 && element("a.badge.doubtful", { href }, `${number(doubtful)} to check`);
  return element(
    "header.answer",
    {},
    element("h1", {}, headline(result)),
    element("p", {}, figures && element("span", {}, figures), toCheck),
    element("p.faint", {}, scopeText(result)),
    warnings(result),
  );
}
