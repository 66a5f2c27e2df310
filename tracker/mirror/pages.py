"""MLflow's pages and tracking API, without its Assistant. A lab's server loads this as gunicorn's configuration.

`mlflow server` wraps this app in one that adds an Assistant, which runs shell commands for any client on the
machine. The pages draw its panel even so, and no setting stops them.
"""

import os
from pathlib import Path
from typing import Any

from flask import request
from mlflow.server import app

HEAD_ADDITIONS = Path(__file__).with_name("page_head.html").read_text(encoding="utf-8")
EDIT_ENDPOINTS = ("/runs/set-tag", "/runs/delete-tag", "/runs/update", "/runs/log-batch")


def _render_front_page() -> Any:
    page = Path(app.static_folder or "", "index.html").read_text(encoding="utf-8")
    return page.replace("</head>", f"{HEAD_ADDITIONS}</head>")


def _log_edit(response: Any) -> Any:
    """Pass the id of an edited entry to `stressdb ui`, which imports the edit into the store."""
    if response.status_code == 200 and request.path.endswith(EDIT_ENDPOINTS):
        body = request.get_json(force=True)
        with Path(os.environ["_STRESSDB_EDIT_LOG"]).open("a", encoding="utf-8") as edit_log:
            edit_log.write(f"{body.get('run_id') or body.get('run_uuid')}\n")
    return response


app.view_functions["serve"] = _render_front_page
if "_STRESSDB_EDIT_LOG" in os.environ:
    app.after_request(_log_edit)
