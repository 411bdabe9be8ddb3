// The first task reads the project's sheet. Its paths are then resolved here, all of them before any pool starts.

include { SCDEMULTIPLEX_SHEET } from '../../../modules/local/sheet/main'

include { readJson                } from '../../scdemultiplex/demultiplex_pools/json'
include { distinctName; plainName } from '../../scdemultiplex/demultiplex_pools/names'
include { stageable; stagedTable  } from '../../scdemultiplex/demultiplex_pools/staging'
include { locateFiles; withSites  } from './paths'

workflow READ_SHEET {
    take:
    sheet // path
    vcfs  // map of variants and known_donors, for the pools that name none

    main:
    SCDEMULTIPLEX_SHEET(stageable(sheet))

    emit:
    // One list, with a map for each pool: its meta, and its paths by column.
    SCDEMULTIPLEX_SHEET.out.map { json -> resolvePools(readJson(json), sheet, vcfs) }
}

// An id names the pool's folder, so it differs from every other in more than case.
def poolIds(names) {
    def fold = { name -> plainName(name).toLowerCase(Locale.ROOT) }
    def taken = ['pipeline_info'] + ['report.html', 'samples.csv', 'pools.csv', 'tags.csv', 'summary.json', 'h5ad', 'samples'].collect { ending -> "project.${ending}" }
    def claims = (names + taken).countBy(fold)
    return names.collectEntries { name -> [name, claims[fold.call(name)] > 1 ? distinctName(name) : plainName(name)] }
}

def resolvePools(read, sheet, vcfs) {
    def located = read.pools.collect { pool -> locateFiles(pool.files, sheet) }.collect { found -> found.problems ? found : withSites(found, vcfs) }
    def problems = located.collectMany { found -> found.problems }
    def tagsOnly = [read.pools, located].transpose().findAll { _pool, found -> vcfs && found.tagsOnly }.collect { pool, _found -> pool.name }
    if (tagsOnly.size() == read.pools.size()) {
        problems << "--${vcfs.keySet().first()} is given, but no pool has a BAM file. Name each pool's in the column 'bam'"
    }
    if (problems) {
        error("The sheet ${sheet.toUriString()} cannot be used:\n" + problems.collect { problem -> "  ${problem}." }.join('\n'))
    }
    def warnings = read.warnings + (tagsOnly ? ["These pools have no BAM file or genetics, and are called without: ${tagsOnly.join(', ')}."] : [])
    warnings.each { warning -> log.warn(warning) }

    def ids = poolIds(read.pools.collect { pool -> pool.name })
    return [read.pools, located].transpose().collect { pool, found ->
        def meta = [id: ids[pool.name], pool: pool.name] + pool.subMap(['tags', 'wells', 'stained_pool']) + [min_probability: pool.min_probability?.toString()]
        found.paths + [meta: meta] + (pool.samples_table ? [samples: stagedTable("${plainName(sheet.baseName)}.csv", pool.samples_table)] : [:])
    }
}
