// From a pool as the caller gives it to the input of each task.

include { bamFiles; bamIndex; countingProblem; vdjFiles } from './cellranger'
include { geneticsFiles                                 } from './genetics_files'
include { holdsAlleleCounts                             } from './genetics_names'
include { matrixFiles                                   } from './matrix_files'
include { poolId; poolName                              } from './names'
include { folderStamp; stageable; stagedTable           } from './staging'

// An item of ch_pools as a map. Tasks run under a safe id, as Nextflow does not quote every file name.
def namedPool(item) {
    def names = ['counts', 'samples', 'cells', 'cutoffs', 'initial_calls', 'genetics', 'variants', 'known_donors', 'compare']
    def pool = names.withIndex().collectEntries { name, index -> [name, item[index + 1] != null ? item[index + 1] : []] }
    def sites = pool.variants != [] ? pool.variants : pool.known_donors
    def bams = bamFiles(pool.genetics != [] || sites == [] ? pool.genetics : pool.counts)
    def hasReads = pool.genetics != [] || bams || holdsAlleleCounts(pool.counts)
    def problem = countingProblem(bams, sites) ?: (sites != [] && !hasReads ? 'a VCF is given, but no BAM file' : null)
    if (problem) {
        error("The pool '${item[0].id}': ${problem}.")
    }
    return pool + [meta: item[0] + [id: poolId(item[0].id), pool: poolName(item[0])], bams: bams, sites: sites]
}

def taskInput(meta, files) {
    def staged = files.collect { paths -> (paths instanceof Collection ? paths : [paths]).collect { path -> stageable(path) } }
    return [meta + [stamp: folderStamp(staged.sum())]] + staged
}

// Of the meta it takes only the names, so that -resume does not count again for a change of options.
def countInput(pool) {
    def cells = matrixFiles(pool.cells != [] ? pool.cells : pool.counts, false)
    def gigabytes = Math.ceil(pool.bams.sum { bam -> bam.size() } / 2**30).intValue()
    return taskInput(pool.meta.subMap(['id', 'pool']) + [bam_gigabytes: gigabytes], [pool.bams, pool.bams.collect { bam -> bamIndex(bam) }, cells, pool.sites])
}

// GMM-Demux names its clusters in a file beside its calls.
def withClusterNames(calls) {
    def names = calls instanceof Path && calls.isFile() ? calls.resolveSibling(calls.name.replaceFirst('([.][^.]+)?([.]gz)?\\z', '.config')) : null
    return names?.isFile() && names != calls ? [calls, names] : calls
}

def rnaFiles(pool, rna) {
    return matrixFiles(rna, pool.cells != [])
}

def runInput(pool, rna) {
    def counts = holdsAlleleCounts(pool.counts) ? geneticsFiles(pool.counts) : matrixFiles(pool.counts, pool.cells != [])
    def genes = rnaFiles(pool, rna)
    def sideFiles = [pool.samples, matrixFiles(pool.cells, false), pool.cutoffs, withClusterNames(pool.initial_calls)]
    return taskInput(pool.meta, [counts] + sideFiles + [geneticsFiles(pool.genetics), pool.known_donors, genes == counts ? [] : genes, withClusterNames(pool.compare)])
}

// By default the matrix is the pool's counts. As for the command, the V(D)J tables are by default those of its folder.
def splitInput(pool, rna, calls, summary) {
    def source = rna.matrix != [] ? rna.matrix : pool.counts
    def vdj = rna.vdj == [] ? vdjFiles(source) : rna.vdj instanceof Path && rna.vdj.isDirectory() ? vdjFiles(rna.vdj) : rna.vdj
    def (meta, matrix, tables) = taskInput(pool.meta, [rnaFiles(pool, source), vdj])
    return [meta, matrix, calls, summary, tables]
}

def combineInput(pools, results) {
    def names = results.collect { path -> path.name }
    def rows = pools.collect { meta ->
        def summary = "${meta.id}.summary.json".toString()
        [meta.pool, summary in names ? "results/${summary}" : '', meta.id, meta.stained_pool]
    }
    def quoted = { value -> '"' + (value ?: '').toString().replace('"', '""') + '"' }
    def table = ([['pool', 'result', 'published', 'stained_pool']] + rows).collect { row -> row.collect(quoted).join(',') + '\n' }.join('')
    return [[id: 'project', has_matrices: names.any { name -> name.endsWith('.matrices') }], results, stagedTable('pools.csv', table)]
}
