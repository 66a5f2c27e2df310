"""Render tableaux in LaTeX. The hand and the dashed rule are macros, so that a minimal TeX installation suffices."""

from stressdb.tracker.reporting import page_layout
from stressdb.tracker.reporting.latex import ARTICLE_WIDTH, escape_latex
from stressdb.tracker.reporting.page_layout import TableauBlock
from stressdb.tracker.reporting.tableau_layout import HAND, Tableau

PACKAGES = r"\usepackage{colortbl,graphicx,longtable}"
MACROS = r"""\ifdefined\tableauheight\else\newlength{\tableauheight}\fi
\providecommand{\tableaudash}[1][1.2\ht\strutbox]{\lower1.2\dp\strutbox\vbox to\dimexpr#1+1.2\dp\strutbox\relax
  {\xleaders\vbox to4pt{\vss\hrule width.4pt height2pt\vss}\vfil}}
\providecommand{\tableauhand}{\ifdefined\ding\ding{43}\else{\setlength{\unitlength}{.1pt}\begin{picture}(110,60)
  \put(0,5){\rule{1.3pt}{5pt}}\qbezier(18,50)(35,66)(55,56)\put(40,56){\line(1,0){64}}\qbezier(104,56)(116,49)(104,42)
  \put(52,42){\line(1,0){52}}\qbezier(72,42)(86,35)(72,28)\qbezier(68,28)(82,21)(68,14)\qbezier(64,14)(76,7)(62,1)
  \qbezier(52,28)(62,28)(72,28)\qbezier(50,14)(59,14)(68,14)\qbezier(18,10)(35,-2)(62,1)\end{picture}}\fi}
"""
"""With the package pifont, the hand is that of Zapf Dingbats."""
_RULES = {"solid": "|", "dashed": r"!{\tableaudash}", "none": ""}


def render_latex_tableau(tableau: Tableau, max_width: float = ARTICLE_WIDTH) -> str:
    """Render `tableau` within `max_width` points. The source requires PACKAGES and MACROS."""
    blocks = "\\par\\medskip\\noindent Continued:\\par\\nopagebreak\\smallskip\n".join(
        map(_render_block, page_layout.fit_tableau(tableau, max_width))
    )
    return (
        f"{{\\small\\setlength{{\\tabcolsep}}{{3pt}}\\renewcommand{{\\arraystretch}}{{1.2}}\n{blocks}\\par}}\\bigskip\n"
    )


def _render_block(block: TableauBlock) -> str:
    tableau, table, indices = block.tableau, block.tableau.table, list(block.widths)
    right_rules = [*(_RULES[tableau.left_borders[index]] for index in indices[1:]), "|"]
    specifications = [
        ("c" if index in tableau.constraint_columns else "r" if table.is_numeric[index] else "l") + rule
        for index, rule in zip(indices, right_rules, strict=True)
    ]
    specifications[0] = "|" + specifications[0]
    headings, measurement = [escape_latex(table.headings[index]) for index in indices], ""
    if block.has_rotated_headings:
        positions = [position for position, index in enumerate(indices) if index in tableau.constraint_columns]
        names = "\\\\".join(headings[position] for position in positions)
        measurement = f"\\settowidth{{\\tableauheight}}{{\\shortstack{{{names}}}\\enspace}}\n"
        for position in positions:
            specification = specifications[position].replace("tableaudash", "tableaudash[\\tableauheight]")
            rotated = f"\\rotatebox{{90}}{{\\makebox[\\tableauheight][l]{{{headings[position]}}}}}"
            headings[position] = f"\\multicolumn{{1}}{{{specification}}}{{{rotated}}}"
    rows = [headings] + [
        [_render_cell(row[index], index in shaded_columns) for index in indices]
        for row, shaded_columns in zip(table.rows, tableau.shaded_columns, strict=True)
    ]
    lines = [" & ".join(row) + " \\\\ \\hline\n" for row in rows]
    if len(table.rows) > page_layout.MAX_UNBROKEN_ROWS:
        lines.insert(1 + tableau.has_weight_row, "\\endhead\n")
        opening, environment = "\\begin{longtable}[l]", "longtable"
    else:
        opening, environment = "\\noindent\\begin{tabular}", "tabular"
    return f"{measurement}{opening}{{{''.join(specifications)}}}\n\\hline\n{''.join(lines)}\\end{{{environment}}}\n"


def _render_cell(text: str, is_shaded: bool) -> str:
    source = r"\tableauhand" if text == HAND else escape_latex(text)
    return r"\cellcolor[gray]{.85}" + source if is_shaded else source
