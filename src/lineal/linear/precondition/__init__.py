"""Cheap models of the Hessian. They change how fast a fit converges, and never what it converges to."""
