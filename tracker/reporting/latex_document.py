"""Render tables, tableaux and figures as a complete LaTeX document."""

import logging
import re
from collections.abc import Sequence

from stressdb.tracker.reporting import latex_tableaux, page_layout
from stressdb.tracker.reporting.display_tables import DisplayTable
from stressdb.tracker.reporting.latex import escape_latex, find_unicode_letters, render_latex_table
from stressdb.tracker.reporting.page_layout import Section
from stressdb.tracker.reporting.tableau_layout import Tableau
lazy from stressdb.tracker.reporting import plots

_TIPA_SOURCE = {
    **dict(zip("ɑβɕðɛɸɣɦɪʝʁʎɱŋɔʔʕɾʃθʊʋɯʏʒəʉɨʌɜɥɐɒɤɵɘ", "ABCDEFGHIJKLMNOPQRSTUVWYZ@0123456789", strict=True)),
    **{
        letter: f"\\text{name}"
        for letter, name in {
            "ɡ": "scriptg", "ɲ": "ltailn", "ɳ": "rtailn", "ʈ": "rtailt", "ɖ": "rtaild", "ʂ": "rtails", "ʐ": "rtailz",
            "ɭ": "rtaill", "ɽ": "rtailr", "ɹ": "turnr", "ɻ": "turnrrtail", "ɟ": "bardotlessj", "ʑ": "ctz",
            "ɬ": "beltl", "ɫ": "ltilde", "ɮ": "lyoghlig", "ɰ": "turnmrleg", "ʍ": "turnw", "ɓ": "htb", "ɗ": "htd",
            "ɠ": "htg", "ɢ": "scg", "ɴ": "scn", "ʀ": "scr", "ʧ": "teshlig", "ʤ": "dyoghlig", "ħ": "crh",
            "ɚ": "rhookschwa", "ʰ": "superscript{h}", "ʷ": "superscript{w}", "ʲ": "superscript{j}",
            "ʼ": "quoteright",
        }.items()
    },
}  # fmt: skip
"""The argument of tipa's `\\textipa` for each letter."""
_UNICODE_FONT = r"""\usepackage{fontspec}\tracinglostchars=3
\IfFontExistsTF{Charis SIL}{\setmainfont{Charis SIL}}{\setmainfont{Times New Roman}}
"""


def render_latex_document(sections: Sequence[Section], file_stem: str) -> tuple[str, dict[str, bytes]]:
    """Return the source, and the PDF of each figure by the file name that the source includes."""
    text_width = page_layout.choose_text_width(sections)
    parts, figure_files = [], dict[str, bytes]()
    for section in sections:
        if section.heading:
            parts.append(f"\\subsection*{{{escape_latex(section.heading)}}}\n")
        for item in section.contents:
            if isinstance(item, Tableau):
                parts.append(latex_tableaux.render_latex_tableau(item, text_width))
            elif isinstance(item, DisplayTable):
                parts.append(render_latex_table(item, text_width, "longtable"))
            else:
                name = f"{re.sub(r'\W', '-', file_stem)}-figure-{len(figure_files) + 1}.pdf"
                figure_files[name] = plots.render_figure(item, "pdf")
                size = f"width={min(72 * item.get_figwidth(), text_width):.0f}pt,height=.85\\textheight"
                parts.append(f"\\includegraphics[{size},keepaspectratio]{{{name}}}\\par\n")
        parts += [f"{escape_latex(note)}\\par\n" for note in section.notes]
    body = "\n".join(parts)
    orientation = ",landscape" if text_width == page_layout.LANDSCAPE_WIDTH else ""
    source = (
        f"\\documentclass[a4paper]{{article}}\n\\usepackage[margin=2cm{orientation}]{{geometry}}\n"
        f"{_render_requirements(body)}"
        "\\setlength{\\parindent}{0pt}\\setlength{\\LTleft}{0pt}\\setlength{\\emergencystretch}{3em}\n"
    )
    return f"{source}\\begin{{document}}\n{body}\\end{{document}}\n", figure_files


def _render_requirements(body: str) -> str:
    """Return the packages, macros and fonts that `body` requires."""
    lines = [
        "% To use these tables in another document, copy the lines from here to the next comment into its preamble.\n",
        f"\\usepackage{{booktabs}}{latex_tableaux.PACKAGES}\n{latex_tableaux.MACROS}",
    ]
    if letters := find_unicode_letters(body):
        lines.append("\\usepackage{iftex}\\ifPDFTeX\n")
        if unsupported := [letter for letter in letters if letter not in _TIPA_SOURCE]:
            logging.getLogger("stressdb").warning(
                "Compile with xelatex or lualatex: pdflatex lacks %r.", unsupported[0]
            )
            lines.append(f"\\errmessage{{U+{ord(unsupported[0]):04X} needs xelatex or lualatex}}\n")
        else:
            logging.getLogger("stressdb").info("For its IPA letters, pdflatex needs the package tipa.")
            lines.append("\\usepackage[safe]{tipa}\n")
            lines += [f"\\DeclareUnicodeCharacter{{{ord(x):04X}}}{{\\textipa{{{_TIPA_SOURCE[x]}}}}}\n" for x in letters]
        lines.append(f"\\else\n{_UNICODE_FONT}\\fi\n")
    return "".join(lines) + "% Compile twice, so that the columns of long tables align.\n"
