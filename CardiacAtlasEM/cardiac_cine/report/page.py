"""Gather what one study's report shows. `templates/report.html` lays it out, with no outside resource."""

from functools import partial

from cardiac_cine.errors import VIEW_NAMES
from cardiac_cine.measuring import Measurements
from cardiac_cine.measuring.bullseye import STRAIN_BULLSEYES, WALL_BULLSEYES, bullseye
from cardiac_cine.measuring.model.breath_holds import breath_holds
from cardiac_cine.measuring.names import digits, is_size, rows
from cardiac_cine.measuring.strain.result import Curve
from cardiac_cine.measuring.tables import tables_of
from cardiac_cine.report import curves, viewer
from cardiac_cine.report.film import Film
from cardiac_cine.report.methods import listed_views
from cardiac_cine.report.overlays import CONTOURS
from cardiac_cine.report.ranges import judgement, with_shown_ranges
from cardiac_cine.report.settings import settings_in_words
from cardiac_cine.report.templating import render
from cardiac_cine.structures import ATRIA

_SUMMARY = ("heart_rate_bpm", "bsa_m2")
_OTHER_CHAMBERS = ("rv_free_wall", "left_atrium")


def report_page(measurements: Measurements, name: str, *, in_cohort: bool = False) -> bytes:
    """Give the page, in UTF-8. `name` is the study's, and may be empty. A page `in_cohort` links to the review."""
    measurements = with_shown_ranges(measurements)
    values, result = measurements.values, measurements.result
    films = [Film.of(view, measurements) for view in result.views]
    encoding = viewer.encoding_for(films)
    sizes = [key for key in measurements.curves if is_size(key)]
    atrial = [key for key in sizes if key.startswith(ATRIA) and measurements.long_axis]
    others = [key for key in sizes if key not in atrial]
    descents = [key for key in measurements.curves if key.endswith("descent_mm")]
    gls_views = measurements.planes.get("gls_views")
    return render(
        "report.html",
        script="viewer.js",
        study=name,
        in_cohort=in_cohort,
        measurements=measurements,
        about=measurements.about,
        summary=rows({key: values[key] for key in _SUMMARY if key in values}),
        warnings=[(warning, viewer.place_of(warning, films)) for warning in measurements.warnings],
        tables=tables_of(measurements),
        judgement=partial(judgement, measurements),
        films=films,
        sheets=[viewer.sheets(film, encoding) for film in films],
        script_values=viewer.script_values(films),
        svg_size=viewer.svg_size,
        contours=CONTOURS,
        stack_stills={} if result.first.view.is_long_axis else viewer.stack_stills(films[0], encoding),
        long_axis_stills=viewer.long_axis_stills(films, encoding),
        volume_plot=curves.plot_of(measurements, "Volume" if result.first.is_stack else "Area", others),
        atrial_plot=curves.plot_of(measurements, "Atrial volume", atrial),
        valve_plot=curves.plot_of(measurements, "Valves", descents),
        strain_plot=curves.global_strain_plot(measurements),
        segment_plots=curves.segment_strain_plots(measurements),
        wall_bullseyes=list(filter(None, (bullseye(measurements, one) for one in WALL_BULLSEYES.values()))),
        strain_bullseyes=list(filter(None, (bullseye(measurements, one) for one in STRAIN_BULLSEYES.values()))),
        strain_rows=_strain_rows(measurements.strain.curves if measurements.strain else []),
        breath_holds=breath_holds(measurements.heart) if measurements.heart else [],
        view_names=VIEW_NAMES,
        gls_views=gls_views and listed_views(gls_views),
        inputs=list(dict.fromkeys(view.labels.description for view in result.views if view.labels.description)),
        settings=settings_in_words(measurements),
        studies=[measurements.to_json() | {"chosen_frames": result.first.chosen_frames != (None, None)}],
        digits=digits,
    )


def _strain_rows(strains: list[Curve]) -> list[list[Curve]]:
    """Group the LV's strains by direction, without the segments. The other chambers' form one more group."""
    groups: dict[str, list[Curve]] = {}
    shown = [one for one in strains if one.unit == "percent" and not one.sectors]
    for curve in sorted(shown, key=lambda one: (one.region != "global", not one.is_main)):
        if curve.is_main or curve.region == "global":
            groups.setdefault("other" if curve.region in _OTHER_CHAMBERS else curve.direction, []).append(curve)
    return list(groups.values())
