// Building the document. Strings only ever become text nodes, so a file's name cannot become markup.

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name === "style")
      Object.assign(element.style, value); // the page's policy forbids the attribute
    else if (value !== undefined) element.setAttribute(name, value);
  }
  return setChildren(element, children);
}

/** Replace the children of `element`. Arrays are flattened, and falsy items are omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export const createHtml = (tag, attributes = {}, ...children) =>
  fillElement(document.createElement(tag), attributes, children);
export const createSvg = (tag, attributes = {}, ...children) =>
  fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const getElement = (id) => document.getElementById(id);
export const createOption = (value, text = value) => createHtml("option", { value }, text);
export const createSwatch = (background) => createHtml("i", { class: "swatch", style: { background } });

/** Call `render`, and if it replaces the focused element, focus the replacement, which has the same id. */
export function preserveFocus(render) {
  const focused = document.activeElement;
  render();
  if (focused?.id && !focused.isConnected) getElement(focused.id)?.focus({ preventScroll: true });
}
