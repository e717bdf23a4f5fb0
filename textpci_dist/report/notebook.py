"""Results as a notebook shows them."""

from textpci_dist.results import Results


class DisplayedResults(Results):
    def _repr_html_(self) -> str:
        # Imported late, since matplotlib takes half a second that a script need not spend.
        from textpci_dist.report.figures.drawing import render
        from textpci_dist.report.page import render_page
        from textpci_dist.report.part import Part

        parts = [Part(part) for part in self.parts()] if self.estimates["primary"].any() else []
        forests = [render(part.figures["forest"], "svg")["svg"] for part in parts]
        return render_page("notebook.html", parts=list(zip(parts, forests, strict=True)))
