// Shows the inside of the nodes at one frame: their variables, the lines that ran, and any prints.
function insideView({ ring, frames }) {
  const byId = (id) => document.getElementById(id);
  const names = [...document.querySelectorAll("#nodes text")].map((text) => text.textContent);
  const code = [...document.querySelectorAll("#code li")];
  // The columns are the same at every step, so that the table stays still.
  const columns = [...new Set(frames.flatMap((frame) => frame.variables ?? []).map(([name]) => name))];
  const MOST_COLUMNS = 16;
  columns.length = Math.min(columns.length, MOST_COLUMNS);

  function drawTable(variables, looks, acting) {
    const table = document.createElement("table");
    const headings = table.createTHead().insertRow();
    for (const name of ["node", "status", ...columns]) {
      headings.appendChild(document.createElement("th")).textContent = name;
    }
    const body = table.createTBody();
    names.forEach((name, node) => {
      const row = body.insertRow();
      const values = new Map(variables[node]);
      for (const text of [name, looks[node].replace("-", " "), ...columns.map((it) => values.get(it))]) {
        row.insertCell().textContent = text ?? "";
      }
      row.classList.toggle("acting", node === acting);
    });
    const box = byId("variables");
    box.replaceChildren(table);
    if (acting !== undefined) box.scrollTop = body.rows[acting].offsetTop - box.clientHeight / 2;
  }

  // A small ring has room for each node's first variables beside it.
  function drawCaptions(variables, acting) {
    const [size, mostLines, mostLetters] = [ring.nodes > 6 ? 21 : 24, 3, 15];
    const captions = variables.flatMap((own, node) => {
      const angle = (2 * Math.PI * node) / ring.nodes;
      const [across, down] = [Math.sin(angle), -Math.cos(angle)];
      const lines = own.slice(0, mostLines).map(([name, value]) => [...`${name} ${value}`]);
      const width = Math.min(mostLetters, Math.max(0, ...lines.map((line) => line.length))) * 0.5 * size;
      const reach = (Math.abs(across) * width + Math.abs(down) * lines.length * size) / 2;
      const radius = ring.radius - 1.35 * ring.node_radius - 8 - reach;
      return lines.map((letters, line) => {
        const text = letters.length > mostLetters ? [...letters.slice(0, mostLetters - 1), "…"] : letters;
        const y = radius * down + (line - lines.length / 2 + 0.8) * 1.1 * size;
        const look = node === acting ? "acting" : "";
        return create("text", { x: radius * across, y, "font-size": size, class: look }, text.join(""));
      });
    });
    byId("captions").replaceChildren(...captions);
  }

  let shown;
  return (index) => {
    if (index === shown) return;
    shown = index;
    const variables = names.map(() => []);
    for (const past of frames.slice(0, index + 1)) {
      if (past.variables) variables[past.node] = past.variables;
    }
    // The closing frame keeps the last step in view, because a failure often happens there.
    const step = frames[Math.min(index, frames.length - 2)];
    code.forEach((line, number) => {
      line.ariaCurrent = (step.lines >> (number + 1)) & 1 ? "step" : null;
    });
    byId("printed").textContent = (step.printed ?? []).join("\n");
    drawTable(variables, looksAt(frames, ring.nodes, index), step.node);
    if (ring.on_links) drawCaptions(variables, step.node);
  };
}
