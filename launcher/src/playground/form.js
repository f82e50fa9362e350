// The playground's form, and its keys. A new ring is a new page.
const form = document.forms[0];
// The server leaves out empty fields too, but an address is easier to read without them.
form.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});
form.addEventListener("change", ({ target }) => {
  if (target.id === "size") {
    if (!target.reportValidity()) return;
    const query = new URLSearchParams(new FormData(form));
    for (const name of ["ids", "initiators", "wake"]) query.delete(name);
    query.set("nodes", target.value);
    location.search = query;
  } else if (target.matches("select")) {
    form.requestSubmit();
  }
});

addEventListener("keydown", (event) => {
  const right = event.shiftKey ? "round" : "forward";
  const id = { ArrowLeft: "back", ArrowRight: right, Home: "first", End: "last" }[event.key];
  const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;
  if (!id || isBrowsers || form.contains(event.target)) return;
  event.preventDefault();
  document.getElementById(id)?.click();
});
