// Turns clicks into addresses. The server takes the steps, and answers with the page to show.
{
  const byId = (id) => document.getElementById(id);
  document.body.classList.toggle("framed", window !== top);
  // The ring, the steps, and what may happen next, as the server last gave them.
  let now;
  const taken = () => now.frames.length;
  const address = (steps, more = "") => `?${now.ring}&steps=${steps.join(".")}${more}`;

  // Requests run one after another, so that a quick second click starts from the first one's result.
  let queue = Promise.resolve();
  function request(makeAddress) {
    queue = queue.then(async () => {
      const target = makeAddress();
      if (!target) return;
      document.body.ariaBusy = true;
      try {
        const text = await (await fetch(target)).text();
        const page = new DOMParser().parseFromString(text, "text/html");
        const board = page.getElementById("board");
        if (!board) return say(page.querySelector(".error")?.textContent ?? text);
        const hadFocus = byId("board").contains(document.activeElement);
        byId("board").replaceWith(board);
        draw();
        if (hadFocus) board.querySelector(".choice")?.focus({ preventScroll: true });
      } catch {
        say("The server does not answer. Is `launcher serve` still running?");
      } finally {
        document.body.ariaBusy = false;
      }
    });
  }

  const goTo = (at) => at >= 0 && at !== taken() && address(now.steps, `&at=${at}`);
  // A new step forgets the steps that were undone.
  const choose = (step) => now.choices.includes(step) && address([...now.steps.slice(0, taken()), step]);
  const play = (how) => address(now.steps.slice(0, taken()), `&then=${how}`);

  function offer(shape, step, name) {
    shape.classList.add("choice");
    Object.assign(shape, { tabIndex: 0, role: "button", ariaLabel: name });
    shape.dataset.step = step;
    shape.addEventListener("click", () => request(() => choose(step)));
    shape.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      request(() => choose(step));
    });
  }

  // Dropping one node on another swaps their identities.
  function allowDragging(nodes) {
    nodes.forEach((node, from) => {
      const home = node.getAttribute("transform");
      node.addEventListener("pointerdown", (down) => {
        node.setPointerCapture(down.pointerId);
        node.onpointermove = (move) => {
          if (Math.hypot(move.x - down.x, move.y - down.y) < 8) return;
          const { x, y } = new DOMPoint(move.x, move.y).matrixTransform(byId("ring").getScreenCTM().inverse());
          node.setAttribute("transform", `translate(${x} ${y})`);
        };
      });
      node.addEventListener("lostpointercapture", (up) => {
        node.onpointermove = null;
        node.setAttribute("transform", home);
        const under = document.elementsFromPoint(up.x, up.y);
        const to = nodes.findIndex((other) => under.some((shape) => other.contains(shape)));
        if (to < 0 || to === from) return;
        const query = new URLSearchParams(top.location.search);
        const ids = new URLSearchParams(now.ring).get("ids")?.split(",");
        if (!ids) return;
        [ids[from], ids[to]] = [ids[to], ids[from]];
        for (const name of ["steps", "at", "nodes", "order"]) query.delete(name);
        query.set("ids", ids.join(","));
        top.location.search = query;
      });
    });
  }

  function draw() {
    now = JSON.parse(byId("choices").textContent);
    const replay = JSON.parse(byId("replay").textContent);
    const { ring, frames, messages } = replay;
    const isOver = now.choices.length === 0;
    const latest = frames.length - 2;
    const frame = isOver ? latest + 1 : latest;
    const nodes = [...byId("nodes").children];
    const name = (position) => nodes[position].querySelector("title").textContent;

    // Links keep order, so only the oldest message on each can be delivered.
    const receiver = ({ sent, to }) => (frames[sent].node + (to === "next" ? 1 : ring.nodes - 1)) % ring.nodes;
    const delivery = (message) => (message.to === "next" ? "p" : "n") + receiver(message);
    const inFlight = messages.filter((message) => message.received === null);
    const oldest = (step) => inFlight.find((message) => delivery(message) === step);
    ringView(replay, (shape, message) => {
      const step = delivery(message);
      if (!now.choices.includes(step) || oldest(step) !== message) return;
      offer(shape, step, `Deliver ${message.text} to ${name(receiver(message))}`);
    })(frame);
    nodes.forEach((node, at) => now.choices.includes(`w${at}`) && offer(node, `w${at}`, `Wake ${name(at)}`));
    allowDragging(nodes);
    // A single step is the oldest thing that can happen.
    const waiting = inFlight.map(delivery).filter((step) => now.choices.includes(step));
    now.oldest = now.choices.find((step) => step[0] === "w") ?? waiting[0];

    diagramView(replay, (index) => request(() => goTo(now.frames.findIndex((end) => end >= index) + 1)))(frame);
    insideView(replay)(frame);
    byId("ring").role = "group";
    byId("board").classList.toggle("over", isOver);
    byId("sentence").ariaLive = "polite";
    say(frames.slice(isOver ? Math.max(latest, 1) : frame, frame + 1).map((it) => it.sentence).join(" "));
    if (taken() === 0) document.querySelector(".verdict").textContent = "Click a node to wake it";

    byId("position").textContent = `step ${taken()}`;
    Object.assign(byId("scrub"), { max: now.steps.length, value: taken() });
    const here = address(now.steps, taken() < now.steps.length ? `&at=${taken()}` : "");
    byId("save").href = `/run.html${here}`;
    history.replaceState(null, "", here);
  }

  const actions = {
    first: () => address(now.steps, "&at=0"),
    back: () => goTo(taken() - 1),
    forward: () => (taken() < now.steps.length ? goTo(taken() + 1) : choose(now.oldest)),
    round: () => play("round"),
    last: () => play("end"),
  };
  for (const [id, action] of Object.entries(actions)) {
    byId(id).addEventListener("click", () => request(action));
  }
  byId("scrub").addEventListener("change", ({ target: { valueAsNumber } }) => request(() => goTo(valueAsNumber)));
  byId("real").addEventListener("click", async () => {
    byId("measured").textContent = "running…";
    const answer = fetch(`/real?${now.ring}`, { method: "POST" }).then((it) => it.text());
    byId("measured").textContent = await answer.catch(() => "the server does not answer");
  });
  draw();
}
