// Marks one frame on the space-time diagram. A click there calls `choose` with the nearest step.
function diagramView({ diagram, frames }, choose) {
  const picture = document.getElementById("diagram");
  const future = document.getElementById("future");
  const spot = document.getElementById("spot");
  const x = (frame) => diagram.origin[0] + frame.hop * diagram.column;
  const y = (frame) => diagram.origin[1] + frame.node * diagram.row;

  picture.addEventListener("click", (event) => {
    const click = new DOMPoint(event.x, event.y).matrixTransform(picture.getScreenCTM().inverse());
    const gap = (frame) =>
      frame.node === undefined ? Infinity : Math.hypot(x(frame) - click.x, y(frame) - click.y);
    choose(frames.indexOf(frames.reduce((best, frame) => (gap(frame) < gap(best) ? frame : best))));
  });

  // A long diagram scrolls, and the names of its rows stay in view.
  const scroller = picture.parentNode;
  scroller.addEventListener("scroll", () => {
    const left = scroller.scrollLeft / picture.getScreenCTM().a;
    picture.querySelector(".rows").setAttribute("transform", `translate(${left} 0)`);
  });

  let shown;
  return (index) => {
    if (index === shown) return;
    shown = index;
    const frame = frames[index];
    // Before the first step and after the last, the whole diagram is clear.
    const isStep = frame.node !== undefined;
    for (const shape of [future, spot]) shape.style.display = isStep ? "" : "none";
    const along = x(frame) / picture.viewBox.baseVal.width;
    scroller.scrollLeft = along * scroller.scrollWidth - 0.7 * scroller.clientWidth;
    if (!isStep) return;
    const edge = x(frame) + Math.min(9, diagram.column / 2);
    future.setAttribute("x", edge);
    future.setAttribute("width", picture.viewBox.baseVal.width - edge);
    spot.setAttribute("cx", x(frame));
    spot.setAttribute("cy", y(frame));
  };
}
