// Draws a description of the page, and changes only what differs, so that focus and scrolling outlast an update.
// Text gets into the page as text nodes and attribute values only, never as markup.

import { visible } from "./text.js";

/**
 * `key` tells an element from its siblings, `style` holds CSS variables, and `drawn` is called after each drawing.
 * `value` and handlers are set as properties, and the rest as attributes.
 * @typedef {{ key?: string, style?: Record<string, string | number>, drawn?: (node: any) => void }} OwnProps
 * @typedef {OwnProps & Record<string, unknown>} Props
 * @typedef {{ tag: string, props: Props, children: Child[] }} View
 * @typedef {View | string | false | null | undefined} Child
 */

/** @type {WeakMap<Node, { key: string, props: Props }>} */
const shown = new WeakMap();

/** @param {string} selector A tag with its classes, as in `p.muted`. @param {Props} props
 * @param {(Child | Child[])[]} children @returns {View} */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  return { tag, props: { class: classes.join(" ") || null, ...props }, children: children.flat() };
}

/** @type {() => Child[]} */
let pageView = () => [];

export function redraw() {
  /** @type {(() => void)[]} */
  const afterwards = [];
  patch(/** @type {HTMLElement} */ (document.getElementById("root")), pageView(), afterwards);
  for (const effect of afterwards) effect();
}

/** Draws the page now, and whenever the address changes. @param {() => Child[]} view */
export function mount(view) {
  pageView = view;
  redraw();
  addEventListener("hashchange", redraw);
}

/** @param {HTMLElement} parent @param {Child[]} children @param {(() => void)[]} afterwards */
function patch(parent, children, afterwards) {
  /** @type {Map<string, View | string>} */
  const wanted = new Map();
  for (const [index, child] of children.entries()) {
    if (!child) continue;
    const key = typeof child === "string" ? `${index}` : `${child.tag} ${child.props.key ?? index}`;
    wanted.set(wanted.has(key) ? `${key} ${index}` : key, child);
  }
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of Array.from(parent.childNodes)) {
    const key = shown.get(node)?.key ?? "";
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? (typeof child === "string" ? new Text() : document.createElement(child.tag));
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") update(/** @type {HTMLElement} */ (node), child, afterwards);
    else if (node.nodeValue !== visible(child)) node.nodeValue = visible(child);
    shown.set(node, { key, props: typeof child === "string" ? {} : child.props });
  }
}

/** @param {HTMLElement} node @param {View} view @param {(() => void)[]} afterwards */
function update(node, { props, children }, afterwards) {
  // A menu needs its options before it can take a value.
  patch(node, children, afterwards);
  const before = shown.get(node)?.props ?? {};
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "key" || name === "drawn" || name === "style") continue;
    if (name.startsWith("on")) Reflect.set(node, name, value);
    else if (name === "value") {
      if (Reflect.get(node, name) !== value) Reflect.set(node, name, value);
    } else if (value === before[name]) continue;
    else if (value === null || value === undefined || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : visible(String(value)));
  }
  for (const [name, value] of Object.entries(props.style ?? {})) node.style.setProperty(name, String(value));
  if (props.drawn) afterwards.push(() => props.drawn?.(node));
}

/** Brings an element into view, so that the next key press goes on from there. @param {string} id */
export function focusOn(id) {
  const node = document.getElementById(id);
  node?.focus({ preventScroll: true });
  node?.scrollIntoView({ block: "start" });
}
