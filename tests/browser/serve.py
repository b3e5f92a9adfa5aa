"""The `cofunction` command without worker warm-ups, which would load and analyse the sample."""

import sys
from dataclasses import replace

from cofunction.cli import main
from cofunction.engine.runs.jobs import JOBS

if __name__ == "__main__":
    JOBS.update({kind: replace(job, warm_up_settings=None) for kind, job in JOBS.items()})
    sys.exit(main())
