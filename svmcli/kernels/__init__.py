"""Features and the kernel values between them. Import the compiled modules late: Numba is slow."""
