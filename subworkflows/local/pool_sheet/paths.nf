// One pool's paths, from what is typed in the sheet.

include { bamFiles; countingProblem; vdjFiles } from '../../scdemultiplex/demultiplex_pools/cellranger'
include { holdsAlleleCounts                   } from '../../scdemultiplex/demultiplex_pools/genetics_names'
include { realPath                            } from '../../scdemultiplex/demultiplex_pools/staging'
include { webProblem                          } from './web'

// Gives [path:] or [problem:]. A relative path may start at the sheet's folder or at the launch folder.
def locate(typed, sheet) {
    def absolute = typed.startsWith('/') || typed.contains('://')
    def places = absolute ? [file(typed, glob: false)] : [sheet.resolveSibling(typed), launchDir.resolve(typed)]
    def found = places.findAll { path -> path.exists() }.collect { path -> path.normalize() }.unique { path -> realPath(path).toUriString() }
    if (!found) {
        return [problem: "was not found at ${places.collect { path -> path.toUriString() }.unique().join(' or ')}"]
    }
    if (found.size() > 1) {
        return [problem: "could be ${found.collect { path -> path.toUriString() }.join(' or ')}. Give the whole path"]
    }
    return [path: found.first(), problem: webProblem(found.first())]
}

def locateTyped(column, typed, sheet) {
    def found = locate(typed.path, sheet)
    def lacksTables = column == 'vdj' && !found.problem && found.path.isDirectory() && !vdjFiles(found.path)
    return found + [typed: typed] + (lacksTables ? [problem: 'holds no V(D)J table of a whole pool. Name the table itself'] : [:])
}

// `files` has each column's spellings, which must all be of one file. Gives each column's path and row, and the problems.
def locateFiles(files, sheet) {
    def located = files.collectEntries { column, spellings -> [column, spellings.collect { typed -> locateTyped(column, typed, sheet) }] }
    def problems = located.collectMany { column, all ->
        def differs = "differs from row ${all.first().typed.row}, which is of the same pool. Give each capture a pool name of its own"
        def wrong = all.find { one -> one.problem } ?: all.find { one -> one.path != all.first().path }
        wrong ? ["row ${wrong.typed.row}: ${column} '${wrong.typed.path}' ${wrong.problem ?: differs}"] : []
    }
    return [
        paths: located.collectEntries { column, all -> [column, all.first().path] },
        rows: files.collectEntries { column, spellings -> [column, spellings.first().row] },
        problems: problems,
    ]
}

// Adds the run's VCFs where they can be used. As for the command, a VCF alone means the BAM files of the counts' folder.
def withSites(found, vcfs) {
    def own = found.paths.keySet().intersect(['variants', 'known_donors'])
    def paths = vcfs + found.paths
    def source = ['bam', 'genetics'].find { column -> paths.containsKey(column) } ?: 'counts'
    if (source == 'counts' && holdsAlleleCounts(paths.counts)) {
        return [paths: paths, problems: []]
    }
    def bams = source != 'counts' || own || vcfs ? bamFiles(paths[source]) : []
    if (!bams && source == 'counts' && !own) {
        return found + [tagsOnly: true]
    }
    def missing = "'${paths[source].name}' is no BAM file, nor a Cell Ranger folder that holds one. Name the pool's in the column 'bam'"
    def problem = bams || source == 'genetics' ? countingProblem(bams, paths.subMap(['variants', 'known_donors']).values().toList()) : missing
    return [paths: paths + (bams ? [genetics: bams] : [:]), problems: problem ? ["row ${found.rows[source]}: ${problem}"] : []]
}
