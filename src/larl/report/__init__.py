"""One HTML page that shows what a run did."""

lazy from larl.report.animation import save_animation
lazy from larl.report.hypotheses import list_hypotheses
lazy from larl.report.page import write_report
lazy from larl.report.route import draw_route

__all__ = ["draw_route", "list_hypotheses", "save_animation", "write_report"]
