// Word that a collection's shapes have changed, for whichever view is open.

const changes = new EventTarget();

export const announceChange = (name) => changes.dispatchEvent(new Event(name));

export const onChange = (name, listener, signal) =>
  changes.addEventListener(name, listener, { signal });
