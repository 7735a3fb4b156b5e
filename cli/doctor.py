"""`growboost doctor`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer


def doctor(as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False) -> None:
    """Check that what is installed works, on each device.

    It names the cure for each failure, and exits with 1 if there is one. A part that is absent is no failure.

    Example:
      growboost doctor
    """
    from growboost.cli.checkup import all_checks, versions
    from growboost.models.container import usable_cores
    from growboost.models.hardware import nvidia_gpus

    installed, n_cores = versions(), usable_cores()
    devices = [f"CPU, {n_cores} core{'s' * (n_cores > 1)}", *nvidia_gpus()]
    if not as_json:
        print("Versions:", ", ".join(f"{name} {version}" for name, version in installed.items()))
        print("Devices:", "; ".join(devices), end="\n\n", flush=True)
    checks = []
    for check in all_checks():
        checks.append(check)
        if not as_json:
            print(f"{check.status:8}{check.name}{f': {check.detail}' if check.detail else ''}", flush=True)
            if check.cure:
                print(f"{'':8}{check.cure}")
    is_well = all(check.status != "failed" for check in checks)
    if as_json:
        findings = {"ok": is_well, "versions": installed, "devices": devices, "checks": [*map(asdict, checks)]}
        print(json.dumps(findings, indent=2))
    raise typer.Exit(0 if is_well else 1)
