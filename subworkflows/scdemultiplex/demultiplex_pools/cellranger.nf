// Where Cell Ranger keeps a pool's BAM files and V(D)J tables.
// The places are those of the command's alleles/bam_files.py and splitting/vdj.py, and a test holds them together.

def commonFolder(paths) {
    return paths.inject { folder, path -> path.startsWith(folder) ? folder : commonFolder([folder.parent, path]) }
}

// The outs folder in which one of Cell Ranger's matrices still lies, or null.
def outsAround(matrix) {
    def inside = matrix.toString().find('(?<=/)(multi/|per_sample_outs/[^/]+/)?(count/)?[^/]*feature_bc_matrix([.]h5)?/?\\z')
    return inside?.tokenize('/')?.inject(matrix) { path, _name -> path.parent }
}

def entriesLike(folder, pattern) {
    return folder.isDirectory() ? folder.listFiles().findAll { entry -> !entry.name.startsWith('.') && entry.name ==~ pattern }.toSorted { entry -> entry.name } : []
}

def sampleFolders(outs) {
    return entriesLike(outs.resolve('per_sample_outs'), '.*').findAll { entry -> entry.isDirectory() }
}

// Whether cellranger multi has divided the run's cells among samples.
def isMultiplexed(outs) {
    return sampleFolders(outs).size() > 1 || ['multi/multiplexing_analysis', 'multiplexing_analysis'].any { name -> outs.resolve(name).exists() }
}

def isBam(path) {
    return path.name ==~ /(?i).*[.](bam|cram|sam)/
}

// A multiplexed run of cellranger multi splits its reads among its samples and the unassigned.
def bamsOfRun(outs) {
    def whole = ['possorted_genome_bam.bam', 'gex_possorted_bam.bam'].collect { name -> outs.resolve(name) }
    def ofSamples = sampleFolders(outs).collectMany { sample -> ['count/', ''].collect { folder -> sample.resolve("${folder}sample_alignments.bam") } }
    def unassigned = ['multi/count/', ''].collect { folder -> outs.resolve("${folder}unassigned_alignments.bam") }
    return whole.findAll { path -> path.isFile() }.take(1) ?: (ofSamples + unassigned).findAll { path -> path.isFile() }
}

// `source` is a BAM file or a list of them, a run's folder or a matrix in it, or the flat list of files that a Cell Ranger
// module emits. Anything else has none.
def bamFiles(source) {
    def paths = source instanceof Collection ? source : [source]
    if (paths.every { path -> isBam(path) }) {
        return paths
    }
    def named = commonFolder(paths)
    def folders = [outsAround(named), named.isDirectory() ? named : null].findAll { folder -> folder != null }
    return folders.collectMany { folder -> [folder, folder.resolve('outs')] }.findResult([]) { outs -> bamsOfRun(outs) ?: null }
}

def bamIndex(bam) {
    return ["${bam.name}.bai", "${bam.baseName}.bai", "${bam.name}.csi", "${bam.name}.crai"].collect { name -> bam.resolveSibling(name) }.find { path -> path.isFile() }
}

// Why these files cannot be counted, or null.
def countingProblem(bams, sites) {
    def unindexed = bams.find { bam -> !bamIndex(bam) }
    if (unindexed) {
        return "${unindexed.toUriString()} has no index beside it. Make one with `samtools index`"
    }
    return bams && sites == [] ? "counting ${bams.first().name} needs the sites. Give a VCF as variants or as known_donors" : null
}

// The tables of the whole pool in a run's folder, or in the flat list of its files. They lie beside BAM files of contigs.
def vdjFiles(source) {
    def named = source instanceof Collection ? commonFolder(source) : source
    if (!named.isDirectory()) {
        return []
    }
    def outs = named.resolve('outs').isDirectory() ? named.resolve('outs') : named
    def libraries = ([outs, outs.resolve('multi')] + (isMultiplexed(outs) ? [] : sampleFolders(outs))).collectMany { folder -> entriesLike(folder, 'vdj_.*') }
    def table = '.*((filtered|all)_contig_annotations[.]csv|airr_rearrangement[.]tsv)([.]gz)?'
    return ([outs] + libraries).collectMany { folder -> entriesLike(folder, table) }.findAll { path -> path.size() > 0 }
}
