// From the flat list of files that a Cell Ranger module emits, those that hold every called cell.
// Before version 10, a multiplexed run's filtered matrices hold only Cell Ranger's singlets.
def chooseFiles(source, cells) {
    if (!(source instanceof Collection)) {
        return [matrix: source, cells: cells]
    }
    def find = { pattern -> source.find { path -> path.toString() ==~ ('.*/outs/' + pattern) } }
    def raw = find.call('(multi/count/)?raw_feature_bc_matrix[.]h5')
    def filtered = find.call('(count/)?filtered_feature_bc_matrix[.]h5')
    def called = find.call('(multi/)?multiplexing_analysis/assignment_confidence_table[.]csv')
    if (raw && (cells || (called && !filtered))) {
        return [matrix: raw, cells: cells ?: called]
    }
    // Any other layout goes to the command whole, which reads it or says what is missing.
    return [matrix: filtered ?: commonFolder(source), cells: cells]
}

def commonFolder(paths) {
    return paths.inject { folder, path -> path.startsWith(folder) ? folder : commonFolder([folder.parent, path]) }
}
