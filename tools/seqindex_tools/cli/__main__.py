from seqindex_tools.cli import main

raise SystemExit(main())
