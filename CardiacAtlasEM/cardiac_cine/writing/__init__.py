"""Results to files."""

from cardiac_cine.writing.results import Exports, check_destination, write_results

__all__ = ["Exports", "check_destination", "write_results"]
