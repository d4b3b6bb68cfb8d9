// One match: how far to trust it, and the card or the compact row that shows it.

const WEAK_CONFIDENCE = 0.9;
const PARTIAL_SHARE = 0.75;
const ODD_LENGTH_SHARE = 0.1;
const MIN_GAP_SECONDS = 0.25;

const spanLength = (side) => side.end - side.start;
const whenOf = (match, position) => (match.time ? dateAndTime(match.time) : position(match.found.start));
const rangeOf = ([start, end], position) => `${position(start)}\u2013${position(end)}`;
const isTypical = ({ example, found }) => example.file === found.file && example.start === found.start;

function scoreOf({ confidence, distance }) {
  if (confidence != null) return `confidence ${confidence.toFixed(3)}`;
  return distance != null && `distance ${distance.toFixed(3)}`;
}

const bestFirst = (one, other) =>
  one.flags.length - other.flags.length ||
  (other.confidence ?? 0) - (one.confidence ?? 0) ||
  (one.distance ?? 0) - (other.distance ?? 0);

/** List the reasons to listen to a match before trusting it. */
function flagsOf(match, command) {
  const { example, found } = match;
  const possible = Math.min(example.file.duration || 0, found.file.duration || 0);
  const lengthRatio = spanLength(found) / spanLength(example);
  return present([
    (match.confidence ?? 1) < WEAK_CONFIDENCE && "weak",
    match.complete === false && "incomplete",
    command === "find" &&
      Math.max(spanLength(example), spanLength(found)) < PARTIAL_SHARE * possible &&
      "partial",
    command === "repeats" &&
      Math.abs(lengthRatio - 1) > ODD_LENGTH_SHARE &&
      (lengthRatio < 1 ? "shorter" : "longer"),
  ]);
}

/**
 * List the spans of the clip that were not there. A search that does not say has missed what lies outside the
 * match.
 */
function missingOf({ missing, flags, example }) {
  if (missing?.length || !flags.some((flag) => flag === "partial" || flag === "incomplete"))
    return missing ?? [];
  const outside = [
    [0, example.start],
    [example.end, example.file.duration],
  ];
  return outside.filter(([start, end]) => end - start > MIN_GAP_SECONDS);
}

/** Draw the whole clip as a bar, and say which parts of it are missing. */
function coverage(match, missing, position) {
  if (!missing.length) {
    return (
      match.complete === false &&
      element("p.missing", {}, "No part is missing, but this may be another version of the clip.")
    );
  }
  const length = match.example.file.duration || missing.at(-1)[1];
  const bar = element(
    "span.coverage",
    {},
    missing.map((gap) => placed(element("span.gap"), ...gap, 0, length)),
  );
  const spans = missing.map((gap) => rangeOf(gap, position)).join(", ");
  return element("p.missing", {}, bar, `Missing ${spans} of ${position(length)}`);
}

function alignmentFigure({ alignment, example, found }) {
  if (!alignment?.length) return null;
  const [svg, line] = ["svg", "polyline"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", `0 0 ${spanLength(found)} ${spanLength(example)}`);
  line.setAttribute(
    "points",
    alignment.map(([up, across]) => `${across - found.start},${example.end - up}`).join(" "),
  );
  svg.append(line);
  const title = "Up: time in the clip. Across: time in the recording.";
  return element("figure.alignment", { title }, element("figcaption", {}, "Alignment"), svg);
}

function sideFigure(side, role, gaps, result) {
  const name = element("span.name", { title: printable(side.file.source) }, role, side.file.name);
  const caption = element("figcaption", {}, name, rangeOf([side.start, side.end], result.position));
  return element("figure", {}, caption, result.isAudio && player(result.excerpt(side), side.file.name, gaps));
}

function badges(match, result) {
  const good = result.command === "repeats" ? isTypical(match) && "typical" : match.complete && "complete";
  return [
    good && element("span.badge", {}, good),
    match.flags.map((flag) => element("span.badge.doubtful", {}, flag)),
  ];
}

function factsOf(match, result) {
  const change = (name, ratio) =>
    Math.abs((ratio ?? 1) - 1) >= 0.01 &&
    `${name} ${ratio > 1 ? "+" : "\u2212"}${percent(Math.abs(ratio - 1))}`;
  return dotted(
    result.command === "repeats" && lengthOf(spanLength(match.found)),
    scoreOf(match),
    match.share != null && `${percent(match.share)} played`,
    match.found.end > (match.found.file.duration || Infinity) + MIN_GAP_SECONDS &&
      "continues in the next file",
    change("tempo", match.tempo),
    change("pitch", match.pitch),
    metadataText(match.found.file.metadata ?? match.example.file.metadata),
  );
}

function matchArticle(selector, match, ...children) {
  const article = element(selector, { id: `match-${match.number}`, tabIndex: -1 }, children);
  article.classList.toggle("doubtful", match.flags.length > 0);
  return styled(article, { "--colour": match.group.colour });
}

const permalink = (match, text) =>
  element(
    "a",
    {
      href: linkTo({ match: match.id, page: null }),
      title: `Link to this match in ${printable(match.found.file.source)}`,
    },
    text,
  );

/** Show what was looked for beside what was found. */
function matchCard(match, result) {
  const { example, found, group } = match;
  const title = permalink(match, `${group.name} in ${found.file.name} at ${whenOf(match, result.position)}`);
  const missing = missingOf(match);
  const scale = spanLength(found) / spanLength(example);
  const missingInFound = missing.map((gap) =>
    gap.map((time) => found.start + (time - example.start) * scale),
  );
  const isRepeat = result.command === "repeats";
  const figures = [
    !(isRepeat && isTypical(match)) && sideFigure(example, isRepeat && "Typical: ", missing, result),
    Object.assign(sideFigure(found, "", missingInFound, result), { className: "found" }),
    alignmentFigure(match),
  ];
  return matchArticle(
    "article.card",
    match,
    element("header", {}, element("h3", {}, title), badges(match, result), result.actions?.(found)),
    element("p.faint", {}, factsOf(match, result)),
    coverage(match, missing, result.position),
    element("div.figures", {}, figures),
  );
}

/** Show a result of `similar` in one line. */
function matchRow(match, result) {
  const { found, group } = match;
  const facts = dotted(
    rangeOf([found.start, found.end], result.position),
    result.groups.length > 1 && `like ${group.name}`,
  );
  return matchArticle(
    "article.row",
    match,
    result.isAudio && element("div.found", {}, player(result.excerpt(found), found.file.name)),
    element(
      "div",
      {},
      element("h3", {}, permalink(match, found.file.name)),
      element("p.faint", {}, dotted(facts, factsOf(match, result))),
    ),
    result.actions?.(found),
  );
}
