"""What fits one subproblem: our own solvers, SGD, LIBSVM or LIBLINEAR, and what each can do."""
