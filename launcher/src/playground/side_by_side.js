// A button below the two sides presses the same button in each of them.
for (const button of document.querySelectorAll("nav button")) {
  button.addEventListener("click", () => {
    for (const side of document.querySelectorAll("iframe")) {
      side.contentDocument.getElementById(button.id)?.click();
    }
  });
}
