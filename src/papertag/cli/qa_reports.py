"""Answers and their scores, for a person to read."""

from typing import TYPE_CHECKING, Any

from papertag.cli.reports import show_line, show_table

if TYPE_CHECKING:
    from papertag import Answer, Question


def show_answer(question: "Question", answer: "Answer") -> None:
    show_line(question.text, "bold")
    for choice, share in zip(question.choices, answer.probabilities, strict=True):
        show_line(f"  {share:.2f}  {choice}", "green" if choice == answer.text else None)
    for path in answer.paths:
        steps = "; ".join(f"{head} -{relation}-> {tail}" for head, relation, tail in path.triples)
        show_line(f"  {path.weight:+.2f}  {steps}", "dim")
    for quote in answer.quotes:
        show_line(f"  {quote.probability:.2f}  {quote.text}")
        if quote.paper:
            show_line(f"        [{quote.paper}] {quote.title or ''}", "dim")
    if answer.text is None:
        show_line("  There was no text to answer from.")


def show_results(results: dict[str, Any]) -> None:
    def row(name: str, own: dict[str, Any]) -> dict[str, str]:
        cells = {"": name, "Questions": f"{own['questions']:,}"}
        if "f1" in own:
            return cells | {
                "Token F1": f"{own['f1']:.3f}",
                "Exact match": f"{own['exact_match']:.3f}",
            }
        low, high = own["interval"]
        return cells | {
            "Accuracy": f"{own['accuracy']:.3f}",
            "95% interval": f"{low:.3f} to {high:.3f}",
        }

    parts = {"all": results, **results.get("kinds", {})}
    show_table("Answers", [row(*own) for own in parts.items()])
