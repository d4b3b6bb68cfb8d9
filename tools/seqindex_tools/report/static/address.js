// All that the page shows is decided by the part of its address after "#", so Back, reload and links work.

const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Return the link to `state` with some changes. A value that is null or empty is left out. */
function linkTo(changes, state = address()) {
  const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(kept).toString() || "all"}`; // A bare "#" would scroll to the top.
}

/** Return the link to another choice of matches, which starts again on its first page. */
const linkToFilter = (changes) => linkTo({ page: null, match: null, timelines: null, ...changes });

/**
 * Return the range of items on a page, and a pager if there are other pages. The address has the page under
 * `key`, counted from 1.
 */
function paged(total, size, key, page = address()[key]) {
  const last = Math.max(Math.ceil(total / size), 1);
  const current = Math.min(Math.max(Math.floor(page) || 1, 1), last);
  const [first, end] = [(current - 1) * size, Math.min(current * size, total)];
  function step(label, arrow, target) {
    const href = linkTo({ [key]: target, match: null });
    const state = target < 1 || target > last ? { ariaDisabled: "true", tabIndex: -1 } : { href };
    return element("a.button", { id: `${key}-${label}`, ariaLabel: `${label} page`, ...state }, arrow);
  }
  const shown = element("span", {}, `${number(first + 1)}\u2013${number(end)} of ${number(total)}`);
  const steps = [step("previous", "\u2190", current - 1), shown, step("next", "\u2192", current + 1)];
  return { first, end, pager: last > 1 && element("nav.pager", {}, steps) };
}
