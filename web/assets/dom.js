// Views describe the page with `h`, and `patch` changes only what differs. Elements that stay are never rebuilt, so
// typing, focus, selection and scrolling survive an update. A description that is the very one drawn last time is
// passed over, with all that is in it. Strings become text nodes: nothing here parses markup.

/**
 * Attributes, and `on…` handlers. `key` tells siblings in a list apart, `style` is set through the CSSOM, `value` is
 * left alone while its field has the focus, `mounted` is called once and `updated` after every patch.
 * @typedef {{
 *   key?: string | number, style?: Record<string, string>, value?: string,
 *   mounted?: (element: HTMLElement) => void, updated?: (element: HTMLElement) => void,
 *   [attribute: string]: unknown
 * }} Props
 */
/** @typedef {{tag: string, props: Props, children: Child[]}} Description */
/** @typedef {Description | string | number | false | null | undefined | Child[]} Child */

const SVG = new Set(["svg", "path"]);
const SPECIAL = new Set(["key", "style", "value", "mounted", "updated"]);

/** @type {WeakMap<Node, {place: string, props: Props, children?: Child[], value?: string}>} */
const drawn = new WeakMap();
/** The element from which a patch took the focus, while nothing else has it. @type {HTMLElement | undefined} */
let bereft;

/**
 * @param {string} selector A tag, with any classes after dots.
 * @param {Props | null} [props]
 * @param {Child[]} children
 * @returns {Description}
 */
export function h(selector, props, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { ...props, class: [...classes, props?.class].filter(Boolean).join(" ") || null }, children };
}

/**
 * @param {Element} root
 * @param {Child} content
 * @returns {() => void} It calls the `mounted` and `updated` hooks.
 */
export function patch(root, content) {
  const focused = document.activeElement;
  const card = focused?.closest("article.item");
  /** @type {(() => void)[]} */
  const hooks = [];
  patchChildren(root, [content], hooks);
  // Moving an element drops its focus. A card that changes column is a new element with the old id, and may come
  // some drawings after the old one went.
  if (document.activeElement !== document.body) bereft = undefined;
  else if (focused instanceof HTMLElement && focused !== document.body) bereft = focused;
  if (bereft) (bereft.isConnected ? bereft : document.getElementById(bereft.id))?.focus({ preventScroll: true });
  if (document.activeElement === document.body && card instanceof HTMLElement) card.focus({ preventScroll: true });
  if (document.activeElement !== document.body) bereft = undefined;
  return () => hooks.forEach((hook) => hook());
}

/**
 * Names each child by its key or its position. An absent child keeps its position, so its siblings keep theirs.
 * @param {Child[]} children
 * @param {string} prefix
 * @param {Map<string, Description | string>} places
 */
function place(children, prefix, places) {
  children.forEach((child, index) => {
    if (Array.isArray(child)) place(child, `${prefix}${index}.`, places);
    else if (child && typeof child === "object") {
      places.set(`${prefix}${child.props.key === undefined ? index : `=${child.props.key}`} ${child.tag}`, child);
    } else if (child || child === 0) places.set(`${prefix}${index}`, String(child));
  });
  return places;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 * @param {(() => void)[]} hooks
 */
function patchChildren(parent, children, hooks) {
  const wanted = place(children, "", new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const name = drawn.get(node)?.place;
    if (name !== undefined && wanted.has(name)) kept.set(name, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [name, child] of wanted) {
    const node = kept.get(name) ?? create(child);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child === "string") {
      if (node.nodeValue !== child) node.nodeValue = child;
      if (!kept.has(name)) drawn.set(node, { place: name, props: {} });
    } else patchElement(/** @type {HTMLElement} */ (node), name, child, hooks);
  }
}

/** @param {Description | string} child */
function create(child) {
  if (typeof child === "string") return document.createTextNode(child);
  if (SVG.has(child.tag)) return document.createElementNS("http://www.w3.org/2000/svg", child.tag);
  return document.createElement(child.tag);
}

/**
 * @param {HTMLElement} element
 * @param {string} name
 * @param {Description} description
 * @param {(() => void)[]} hooks
 */
function patchElement(element, name, { props, children }, hooks) {
  const before = drawn.get(element);
  if (before?.children === children) return;
  for (const attribute of Object.keys({ ...before?.props, ...props })) {
    const value = props[attribute];
    if (SPECIAL.has(attribute) || value === before?.props[attribute]) continue;
    if (attribute.startsWith("on")) Reflect.set(element, attribute, value ?? null);
    else if (value === false || value === null || value === undefined) element.removeAttribute(attribute);
    else element.setAttribute(attribute, value === true ? "" : String(value));
  }
  for (const property of Object.keys({ ...before?.props.style, ...props.style })) {
    const value = props.style?.[property] ?? "";
    if (value !== before?.props.style?.[property]) element.style.setProperty(property, value);
  }
  patchChildren(element, children, hooks);

  const value = element === document.activeElement ? before?.value : props.value;
  if (value !== before?.value) Reflect.set(element, "value", value ?? "");
  drawn.set(element, { place: name, props, children, value });
  const { mounted, updated } = props;
  if (mounted && !before) hooks.push(() => mounted(element));
  if (updated) hooks.push(() => updated(element));
}
