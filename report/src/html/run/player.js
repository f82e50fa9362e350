// Keeps the time, and turns buttons and keys into changes of it.
{
  const byId = (id) => document.getElementById(id);
  const replay = JSON.parse(byId("replay").textContent);
  const { frames } = replay;
  const last = frames.length - 1;
  const drawRing = ringView(replay);
  const drawDiagram = diagramView(replay, go);
  const drawInside = insideView(replay);
  const GLIDE_MS = matchMedia("(prefers-reduced-motion)").matches ? 0 : 250;

  let frame = 0;
  // The time that the ring shows. It follows `frame` after a step, and runs ahead of it in play.
  let time = 0;
  let speed = 1;
  let playing = false;
  let animation;

  function show() {
    drawRing(time);
    drawDiagram(frame);
    drawInside(frame);
    // A screen reader could not keep up with play.
    byId("sentence").setAttribute("aria-live", playing ? "off" : "polite");
    say(frames[frame].sentence);
    setText("position", `step ${frame} of ${last}`);
    setText("play", playing ? "Pause" : "Play");
    setText("speed", `${speed}×`);
    byId("scrub").value = frame;
  }

  function setText(id, text) {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  }

  // Calls `advance` with the milliseconds since its last call, until it returns false.
  function animate(advance) {
    cancelAnimationFrame(animation);
    let before = performance.now();
    (function tick() {
      const now = performance.now();
      // A tab that was hidden goes on from where it was.
      const more = advance(Math.min(now - before, 200));
      before = now;
      show();
      if (more) animation = requestAnimationFrame(tick);
    })();
  }

  function go(target, glideMs = 0) {
    playing = false;
    frame = Math.max(0, Math.min(last, target));
    let [from, elapsed] = [time, 0];
    animate((ms) => {
      elapsed += ms;
      time = elapsed < glideMs ? from + ((frame - from) * elapsed) / glideMs : frame;
      return time !== frame;
    });
  }

  function play() {
    playing = true;
    time = frame === last ? 0 : frame;
    animate((ms) => {
      for (let left = ms * speed; left > 0 && time < last; ) {
        const current = Math.floor(time);
        const needed = (current + 1 - time) * frames[current].ms;
        time = left < needed ? time + left / frames[current].ms : current + 1;
        left -= needed;
      }
      frame = Math.floor(time);
      playing = frame < last;
      return playing;
    });
  }

  // A jump by hops stops after the last step of a hop.
  const endsHop = (index) =>
    index <= 0 || index >= last - 1 || frames[index].hop !== frames[index + 1].hop;

  function hop(way) {
    let target = frame + way;
    while (!endsHop(target)) target += way;
    go(target, 2 * GLIDE_MS);
  }

  function changeSpeed(factor) {
    speed = Math.max(1 / 8, Math.min(16, speed * factor));
    show();
  }

  // By the identity of the button.
  const actions = {
    first: () => go(0),
    "hop-back": () => hop(-1),
    back: () => go(frame - 1, GLIDE_MS),
    play: () => (playing ? go(frame) : play()),
    forward: () => go(frame + 1, GLIDE_MS),
    "hop-forward": () => hop(1),
    last: () => go(last),
    slower: () => changeSpeed(1 / 2),
    faster: () => changeSpeed(2),
  };
  // A presenter's remote control sends Page Up and Page Down.
  const keys = {
    " ": "play",
    ArrowLeft: "back",
    ArrowRight: "forward",
    PageUp: "back",
    PageDown: "forward",
    Home: "first",
    End: "last",
    "-": "slower",
    "+": "faster",
    "=": "faster",
  };
  const shiftedKeys = { ArrowLeft: "hop-back", ArrowRight: "hop-forward" };

  for (const [id, action] of Object.entries(actions)) {
    byId(id).addEventListener("click", (event) => {
      action();
      // After a click with the mouse, space should play, and not press this button again.
      if (event.detail > 0) event.target.blur();
    });
  }
  byId("scrub").addEventListener("input", (event) => go(event.target.valueAsNumber));
  addEventListener("keydown", (event) => {
    const action = (event.shiftKey && shiftedKeys[event.key]) || keys[event.key];
    const pressesButton = event.key === " " && event.target.matches("button, summary");
    const isOutOfSight = byId("scrub").getBoundingClientRect().bottom < 0;
    const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
    if (!action || pressesButton || isOutOfSight || isBrowsers) return;
    event.preventDefault();
    actions[action]();
  });

  // `run.html#12` opens at step 12.
  const goToLink = () => go(parseInt(location.hash.slice(1), 10) || 0);
  addEventListener("hashchange", goToLink);
  goToLink();
}
