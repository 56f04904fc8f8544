"""From a folder of runs to the paper's tables and figures."""
