// Building blocks. Strings among the children become text nodes, so nothing is ever parsed as HTML.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** Make an element from a selector such as "a.mark.weak". Children that are false or empty are skipped. */
function element(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  node.append(...present(children));
  return node;
}

/** Replace a node's children. If the keyboard was on one of them, it goes to the new one with the same id. */
function fill(node, ...children) {
  const focused = node.contains(document.activeElement) && document.activeElement.id;
  node.replaceChildren(...present(children));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

function styled(node, properties) {
  for (const [name, value] of Object.entries(properties)) node.style.setProperty(name, value);
  return node;
}

/** Place a node over the part of its parent that `start` to `end` takes of the range `from` to `to`. */
function placed(node, start, end, from, to) {
  const percent = (time) => (100 * (Math.min(Math.max(time, from), to) - from)) / (to - from);
  return styled(node, { left: `${percent(start)}%`, width: `${percent(end) - percent(start)}%` });
}

const field = (label, control) => element("label.field", {}, element("span", {}, label), control);
const notice = (kind, ...children) =>
  element(`div.notice.${kind}`, { role: kind === "error" ? "alert" : "note" }, children);

function choice(id, labels, onchange) {
  const options = Object.entries(labels).map(([value, label]) => element("option", { value }, label));
  return element("select", { id, onchange: (event) => onchange(event.target.value) }, options);
}

function table(headings, rows) {
  const head = element("thead", {}, element("tr", {}, headings));
  return element("table", {}, head, element("tbody", {}, rows));
}

/** Call `action` once `node` is about to be seen, so that a long list loads no sound that nobody looks at. */
function whenVisible(node, action) {
  const observer = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      action();
    },
    { rootMargin: "400px" },
  );
  observer.observe(node);
}
