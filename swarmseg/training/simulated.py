SIMULATED_SCALE = None
def simulate_examples(*a): return [], []
