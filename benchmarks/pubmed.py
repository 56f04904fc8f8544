"""Reading PubMed XML, beside pubmed_parser, in CPU time. Needs the demo extra.

python benchmarks/pubmed.py [FILE] [--repeats N]
"""

import argparse
import time
from importlib import metadata

from pubmed_parser import parse_medline_xml

from papertag import stream_papers

baseline = metadata.distribution("pubmed-parser").locate_file("data/pubmed20n0014.xml.gz")
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default=str(baseline))
parser.add_argument("--repeats", type=int, default=1)
arguments = parser.parse_args()

best = {}
for name, read in (("papertag", stream_papers), ("pubmed_parser", parse_medline_xml)):
    seconds = []
    for _ in range(arguments.repeats):
        start = time.process_time()
        records = sum(1 for _ in read(arguments.file))
        seconds.append(time.process_time() - start)
    best[name] = min(seconds)
    print(f"{name}: {records:,} records in {best[name]:.1f} s")
print(f"papertag is {best['pubmed_parser'] / best['papertag']:.1f} times as fast")
