// All that the page shows is decided by the part of its address after "#", so Back, reload and links work.

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Return the link to `state` with some changes. A value that is null or empty is left out. */
function linkTo(changes, state = address()) {
  const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(kept).toString() || "all"}`; // A bare "#" would scroll to the top.
}

/** Return the link to another choice of matches, which starts again on its first page. */
const linkToFilter = (changes) => linkTo({ page: null, match: null, timelines: null, ...changes });

/** Return the range of items on a page, which is counted from 1, and a pager if there are other pages. */
function paged(total, size, page, link, id) {
  const last = Math.max(Math.ceil(total / size), 1);
  const current = Math.min(Math.max(Math.floor(page) || 1, 1), last);
  const [first, end] = [(current - 1) * size, Math.min(current * size, total)];
  const step = (label, arrow, target) => {
    const properties = target < 1 || target > last ? { ariaDisabled: "true", tabIndex: -1 } : { href: link(target) };
    return element("a.button", { id: `${id}-${label.toLowerCase()}`, ariaLabel: `${label} page`, ...properties }, arrow);
  };
  const shown = element("span", {}, `${number(first + 1)}\u2013${number(end)} of ${number(total)}`);
  const pager = last > 1 && element("nav.pager", { id }, step("Previous", "\u2190", current - 1), shown, step("Next", "\u2192", current + 1));
  return { first, end, pager };
}
