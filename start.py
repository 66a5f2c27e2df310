"""Set stressdb up in .venv, and then use it. This needs nothing but Python 3.15 or later.

python3 start.py run      any stressdb command
python3 start.py test     the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
SCRIPTS_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")


def ensure_installed(extras: str) -> None:
    """Install stressdb with `extras`, unless it is installed and pyproject.toml has not changed since."""
    expected_digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()
    if any(
        stamp.read_text() == expected_digest for stamp in VENV_DIRECTORY.glob(f"installed-{'dev' if extras else '*'}")
    ):
        return
    print("Installing stressdb in .venv. This happens once, and takes a few minutes.", file=sys.stderr)
    if (
        Path(sys.prefix).resolve() != VENV_DIRECTORY.resolve()
    ):  # An activated environment cannot replace its own Python.
        venv.create(VENV_DIRECTORY, with_pip=True)
    # The newest llvmlite and cryptography have no builds for an Intel Mac, where pip would try to compile them.
    pip = [str(SCRIPTS_DIRECTORY / "python"), "-m", "pip", "install", "--quiet", "--prefer-binary"]
    subprocess.run([*pip, "--editable", f"{ROOT}{extras}"], check=True)
    (VENV_DIRECTORY / f"installed-{'dev' if extras else 'plain'}").write_text(expected_digest)
    print(f"To type `stressdb` itself, activate the environment: {SCRIPTS_DIRECTORY / 'activate'}", file=sys.stderr)


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 15):  # noqa: UP036
        sys.exit("stressdb needs Python 3.15 or later.")
    is_test = arguments[:1] == ["test"]
    try:
        ensure_installed("[dev]" if is_test else "")
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the reason above.")
    if is_test:
        os.chdir(ROOT)
    command = (
        [str(SCRIPTS_DIRECTORY / "pytest"), "-n", "auto", *arguments[1:]]
        if is_test
        else [str(SCRIPTS_DIRECTORY / "stressdb"), *arguments]
    )
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
