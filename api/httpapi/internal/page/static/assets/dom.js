// @ts-nocheck
// Describes elements, and brings the document into line with a description. Elements that stay are
// changed in place, which is what keeps scroll position, focus, selection and open disclosures.
// Strings only ever become text nodes and attribute values.

const svgTags = new Set(["svg", "path"]);

/**
 * Describes an element: h("a.row", {href}, ...children). Props are attributes, but for:
 * key, which identifies it among its siblings; on*, handlers; style, CSS properties by name; value and checked;
 * and frozen, which leaves its children as they are. A child that is null, false or "" is left out.
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  const children = rest.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  return new Description(tag, `${selector} ${props.key ?? ""}`, { ...props, key: null, class: classes.join(" ") || null }, children);
}

class Description {
  constructor(tag, identity, props, children) {
    Object.assign(this, { tag, identity, props, children });
  }
}

const drawn = new WeakMap();

export function draw(root, ...children) {
  const focused = document.activeElement;
  drawChildren(root, h("div", children).children);
  // An element that is moved among its siblings loses the focus.
  if (document.activeElement === document.body && focused?.isConnected) focused.focus({ preventScroll: true });
}

function drawChildren(parent, children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => drawn.get(node)?.identity);
  const nodes = children.map((child) => spare.get(child.identity)?.pop() ?? create(child));
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (children[i] instanceof Description) update(node, children[i]);
    else if (node.data !== String(children[i])) node.data = children[i];
  });
}

function create(child) {
  if (!(child instanceof Description)) return document.createTextNode("");
  return svgTags.has(child.tag) ? document.createElementNS("http://www.w3.org/2000/svg", child.tag) : document.createElement(child.tag);
}

function update(element, description) {
  if (drawn.get(element) === description) return;
  const before = drawn.get(element)?.props ?? {};
  const { props, children } = description;
  drawn.set(element, description);
  if (!props.frozen) drawChildren(element, children);
  for (const name in { ...before, ...props }) {
    const value = props[name];
    if (value === before[name] || name === "frozen") continue;
    if (name === "style") Object.entries(value).forEach((property) => element.style.setProperty(...property));
    else if (name.startsWith("on") || name === "value" || name === "checked") element[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
    else element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
  }
}
