"""`python -m geovista`, which is also what `torchrun -m geovista` starts."""

from geovista.cli import main

raise SystemExit(main())
