// Makes an SVG element.
function create(name, attributes, text = "") {
  const made = document.createElementNS(document.getElementById("ring").namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.textContent = text;
  return made;
}

// Shows a step's sentence. Its box keeps its size, so that the pictures stay still.
function say(sentence) {
  const box = document.getElementById("sentence");
  if (box.textContent === sentence) return;
  box.textContent = sentence;
  for (const fit of [1, 0.8, 0.65, 0.55]) {
    box.style.setProperty("--fit", fit);
    if (box.scrollHeight <= box.clientHeight) break;
  }
}

// How each node stands after a frame.
function looksAt(frames, nodes, frame) {
  const looks = Array(nodes).fill("asleep");
  for (const past of frames.slice(0, frame + 1)) {
    for (const [node, look] of past.looks ?? []) looks[node] = look;
  }
  return looks;
}

// Shows the ring at one time. Time is counted in frames, and runs on between two of them.
// `decorate` is called with each message's shape, so that the playground can make it a button.
function ringView({ ring, frames, messages }, decorate) {
  const nodes = [...document.getElementById("nodes").children];
  const layer = document.getElementById("messages");
  const last = frames.length - 1;
  // Too many messages on one link would hide the picture. The count in the middle has them all.
  const MOST_ON_A_LINK = 3;
  const hasRoom = ring.nodes <= 32;

  const rotation = (radians) => `rotate(${(radians * 180) / Math.PI})`;
  const height = ring.message_height;
  const fontSize = 0.64 * height;
  const widthOf = (message) =>
    Math.max(height, (0.58 * [...message.label].length + 0.6) * fontSize);

  // A point on the front of a message, so that a still picture shows which way it goes.
  function nose(width, heading) {
    const [across, down] = [Math.cos(heading), Math.sin(heading)].map(Math.abs);
    const edge = Math.min(width / 2 / across, height / 2 / down);
    const size = 0.3 * height;
    const d = `M${edge - size} ${-size}L${edge + size} 0L${edge - size} ${size}Z`;
    return create("path", { class: "nose", d, transform: rotation(heading) });
  }

  function pill(message, frame, [x, y], heading) {
    const width = widthOf(message);
    // A label is never tilted, because a tilted 9 reads as a 6.
    const shape = create("g", { class: "message", transform: `translate(${x} ${y})` });
    const taken = message.received === frame;
    shape.classList.toggle("critical", Boolean(message.critical));
    shape.classList.toggle("taken", taken);
    shape.classList.toggle("lost", frame === last && message.received === null);
    if (hasRoom && !taken) shape.append(nose(width, heading));
    shape.append(
      create("rect", { x: -width / 2, y: -height / 2, width, height, rx: height / 4 }),
      create("text", { y: 0.35 * fontSize, "font-size": fontSize }, message.label),
      create("title", {}, message.text),
    );
    if (taken && message.dropped) {
      const size = height / 2;
      const d = `M${(width - size) / 2} ${-1.5 * size}l${size} ${size}m0 ${-size}l${-size} ${size}`;
      shape.append(create("path", { class: "strike", d, "stroke-width": height / 8 }));
    }
    decorate?.(shape, message);
    return shape;
  }

  // How far along its link a message is: it moves evenly from its sending to its receipt.
  function distance(message, time) {
    const link = (2 * Math.PI * ring.radius) / ring.nodes;
    const clearance = ring.on_links ? ring.node_radius + widthOf(message) / 2 + 14 : 0.15 * link;
    const margin = Math.min(clearance, link / 2);
    const progress = (time - message.sent) / ((message.received ?? last) - message.sent);
    // In the playground, a message waits in the middle of its link until it is chosen.
    if (decorate && message.received === null) return link / 2;
    const reach = message.received === null ? 0.6 : 1;
    return margin + Math.min(progress, 1) * reach * (link - 2 * margin);
  }

  function drawMessages(visible, time) {
    const frame = Math.floor(time);
    const links = new Map();
    const shapes = [];
    for (const message of visible) {
      // On a crowded ring, a message that is taken would hide the one that it causes.
      const follows = (other) => other.sent === frame && other.to === message.to;
      if (!ring.on_links && message.received === frame && visible.some(follows)) continue;
      const from = frames[message.sent].node;
      const ahead = links.get(from + message.to) ?? [];
      if (ahead.length === MOST_ON_A_LINK) continue;
      const [along, width] = [distance(message, time), widthOf(message)];
      links.set(from + message.to, [...ahead, along]);

      const way = message.to === "next" ? 1 : -1;
      const angle = (2 * Math.PI * from) / ring.nodes + (way * along) / ring.radius;
      // A message that would cover those ahead of it steps aside, away from any other lane.
      const covered = ahead.filter((other) => Math.abs(other - along) < width).length;
      // At the sides of the ring, a long message reaches across its lane and needs more room.
      const depth = height + (width - height) * Math.abs(Math.sin(angle));
      const isAlone = ring.lanes[0] === ring.lanes[1];
      const shift = isAlone ? -covered * depth : way * (covered * depth + (depth - height) / 2);
      const radius = ring.lanes[way > 0 ? 1 : 0] + shift;
      const point = [radius * Math.sin(angle), -radius * Math.cos(angle)];
      const heading = way > 0 ? angle : angle + Math.PI;
      shapes.push(pill(message, frame, point, heading));
    }
    layer.replaceChildren(...shapes);
  }

  function drawNodes(frame) {
    const looks = looksAt(frames, nodes.length, frame);
    nodes.forEach((shape, node) => {
      const acting = node === frames[frame].node ? " acting" : "";
      shape.setAttribute("class", `node ${looks[node]}${acting}`);
    });
  }

  return (time) => {
    const frame = Math.floor(time);
    const sent = messages.filter((message) => message.sent <= frame);
    const visible = sent.filter((message) => (message.received ?? last) >= frame);
    const flying = visible.filter((message) => message.received !== frame).length;
    drawNodes(frame);
    drawMessages(visible, time);
    document.getElementById("hop").textContent = `hop ${frames[frame].hop}`;
    document.getElementById("sent").textContent = `${sent.length} sent`;
    const where = frame === last && flying > 0 ? "not received" : "in flight";
    document.getElementById("in-flight").textContent = `${flying} ${where}`;
  };
}
