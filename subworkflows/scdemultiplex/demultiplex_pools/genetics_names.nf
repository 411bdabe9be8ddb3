// The names of genetic tools' files. They are those of the command's inputs/genetics/sources.py, and a test holds the two together.

// In the command's order of choice. A folder is known by the first of `parts`. Any of `parts` stands for its whole set,
// and `lists` are read with it.
def geneticsKinds() {
    return [
        [parts: ['.tag.AD.mtx', '.tag.DP.mtx', '.samples.tsv', '.base.vcf']],
        [parts: ['(?<![a-z])(?:alt|out_matrix).mtx', '(?<![a-z])(?:ref|ref_matrix).mtx'], lists: ['clusters.tsv', 'barcodes.(?:tsv|txt)', '(?<!cluster_genotypes|_tmp|.cells|.vireo|.clust1).vcf']],
        [parts: ['donor_ids.tsv', 'prob_singlet.tsv']],
        [parts: ['clusters.tsv']],
        [parts: ['.best']],
        [parts: ['.clust1.samples']],
        [parts: ['scSplit_result.csv']],
        [parts: ['combined_results_w_combined_assignments.tsv']],
        [parts: ['posterior_probabilities.(?:csv|tsv)']],
    ]
}

// What stands before one of these names, as GEO and nf-core put a prefix there. Null for a file of another name.
def prefixBefore(names, path) {
    def match = path.name =~ ('(?i)^(.*?)(?:' + names.join('|').replace('.', '[.]') + ')(?:[.]gz|[.]bz2)?\\z')
    return match ? match.group(1) : null
}

// Whether this is a folder of allele counts, which can stand for the counts of a pool without tags.
def holdsAlleleCounts(source) {
    def mainParts = geneticsKinds().take(2).collect { kind -> kind.parts.first() }
    return source instanceof Path && source.isDirectory() && source.listFiles().any { entry -> prefixBefore(mainParts, entry) != null }
}

// The kind of which this file is one part among several, or null.
def setOf(path) {
    return geneticsKinds().find { kind -> kind.parts.size() > 1 && prefixBefore(kind.parts, path) != null }
}
