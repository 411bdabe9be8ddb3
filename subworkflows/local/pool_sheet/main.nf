// The sheet of pools: every row is checked before any task starts.

include { folderStamp; realPath; shellCharacter; stageable } from './staging'
include { readTable                                        } from './table'
include { distinctName; plainName                          } from '../../scdemultiplex/demultiplex_pools/names'

def fileColumns() {
    return ['counts', 'samples', 'cells', 'cutoffs', 'initial_calls', 'rna']
}

def knownColumns() {
    return ['pool', 'tags'] + fileColumns()
}

def headerProblems(header) {
    def named = header.findAll()
    def repeated = knownColumns().findAll { column -> named.count(column) > 1 }.collect { column -> "the column '${column}' appears twice" }
    def misspelt = (named - knownColumns()).findResults { column ->
        def near = (knownColumns() - named).closest(column)
        near ? "the column '${column}' is unknown. Name it '${near.first()}' if you meant that, or else something less alike" : null
    }
    return (repeated + misspelt).collect { problem -> "header: ${problem}" }
}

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
    // A file is staged from a copy in that case, but a Cell Ranger folder can hold a BAM that is too large to copy.
    def special = shellCharacter(found.first())
    if (special && found.first().isDirectory()) {
        return [problem: "is a folder with '${special}' in its path, which Nextflow cannot stage safely. Rename it, or name a file in it"]
    }
    return [path: found.first()]
}

def readRow(row, header, sheet) {
    // R writes NA for an empty cell.
    def values = [header, row.cells].transpose().findAll { column, value -> value && (value != 'NA' || column in ['pool', 'counts']) }.collectEntries()
    def files = values.subMap(fileColumns()).collectEntries { column, typed -> [column, locate(typed, sheet)] }
    def problems = ['pool', 'counts'].findAll { column -> !values[column] }.collect { column -> "'${column}' is empty" }
    if (row.cells.withIndex().any { value, index -> value && index > 0 && !header[index] }) {
        problems << "a cell has no column name above it. Put quotes around a cell that holds the separator, as in \"HTO_1,HTO_2\""
    }
    if (values.subMap(['pool', 'tags']).any { _column, value -> value.find(/\p{Cntrl}/) }) {
        problems << "a name holds a line break, a tab or another control character"
    }
    problems += files.findAll { _column, place -> place.problem }.collect { column, place -> "${column} '${values[column]}' ${place.problem}" }
    def paths = fileColumns().collectEntries { column -> [column, files[column]?.path ?: []] }
    return paths + [row: row.number, name: values.pool, tags: values.tags, problems: problems]
}

// An id names the pool's folder, so it differs from every other in more than case.
def withMeta(pools) {
    def fold = { name -> plainName(name).toLowerCase(Locale.ROOT) }
    def claims = (pools.collect { pool -> pool.name } + ['pipeline_info', 'all_samples.csv']).countBy(fold)
    return pools.collect { pool ->
        def id = claims[fold.call(pool.name)] > 1 ? distinctName(pool.name) : plainName(pool.name)
        def files = pool.subMap(fileColumns()).collectEntries { column, path -> [column, path ? stageable(path) : []] }
        files + [meta: [id: id, pool: pool.name, tags: pool.tags, stamp: folderStamp(files.values())]]
    }
}

// A list of [meta:, counts:, samples:, cells:, cutoffs:, initial_calls:, rna:], with [] for a file that is absent.
def readPools(sheet) {
    if (!sheet.exists()) {
        error("The sheet of pools ${sheet.toUriString()} does not exist. Check --input.")
    }
    def table = readTable(sheet, ['pool', 'counts'])
    def pools = table.rows.collect { row -> readRow(row, table.header, sheet) }
    def firstRows = pools.reverse().collectEntries { pool -> [pool.name, pool.row] }
    def problems = headerProblems(table.header) + pools.collectMany { pool ->
        def repeated = pool.name && firstRows[pool.name] != pool.row ? ["the pool '${pool.name}' is in row ${firstRows[pool.name]} too"] : []
        (pool.problems + repeated).collect { problem -> "row ${pool.row}: ${problem}" }
    }
    if (problems || !pools) {
        error("The sheet of pools ${sheet.toUriString()} cannot be used:\n" + (problems ?: ['it lists no pool']).collect { problem -> "  ${problem}." }.join('\n'))
    }
    def ignored = table.header.findAll() - knownColumns()
    if (ignored) {
        log.warn("These columns of the sheet are not used: ${ignored.join(', ')}. It may have: ${knownColumns().join(', ')}.")
    }
    return withMeta(pools)
}
