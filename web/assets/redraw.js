// Whatever changes the page's state asks for a redraw here. Many requests make one drawing.

let draw = () => {};
let asked = false;

/** @param {() => void} drawing */
export function drawWith(drawing) {
  draw = drawing;
}

export function redraw() {
  if (asked) return;
  asked = true;
  // A hidden tab gets no frames, but its title still counts what waits.
  (document.hidden ? setTimeout : requestAnimationFrame)(drawNow);
}

export function drawNow() {
  asked = false;
  draw();
}
