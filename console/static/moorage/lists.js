// On a phone a list's rows are stacked, and each value needs its column's name beside it.
// The server leaves that out, since it would be repeated in every cell of every list.

export function labelCells(root) {
  for (const table of root.querySelectorAll("table.records")) {
    const names = [...table.tHead.rows[0].cells].map((cell) => cell.textContent.trim());
    const title = names.findIndex(Boolean);
    for (const row of table.tBodies[0].rows) {
      [...row.cells].forEach((cell, index) => {
        if (index === title) cell.classList.add("title");
        if (index <= title) return;
        if (["", "–"].includes(cell.textContent.trim())) cell.classList.add("blank");
        else if (names[index] && !["State", "Status"].includes(names[index])) cell.dataset.label = names[index];
      });
    }
  }
}

labelCells(document);
