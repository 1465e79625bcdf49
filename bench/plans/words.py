import sys


def main():
    counts = {}
    total = 0
    with open(sys.argv[1]) as lines:
        for line in lines:
            for word in line.split():
                counts[word] = counts.get(word, 0) + 1
                total += 1
    print(total, len(counts), counts["func"])


main()
