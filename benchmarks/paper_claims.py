"""The paper's claims over 20 seeds, with the default agent beside the paper's method."""

import larl

if __name__ == "__main__":
    print(larl.reproduce(runs=20, beside="plan"))
